"""A catalog's shapes, with their sizes, attributes and descriptors, as one plain file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from typer import Option

from vnn.pipelines.runtime import options
from vnn_core.catalogs.names import suffix
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.meshes.names import distinct_names
from vnn_core.models.spaces import Space, resolve_space
from vnn_core.searcher import Searcher
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.columns import equal
from vnn_core.store.parquet import to_bytes
from vnn_core.store.shape_rows import whole_files
from vnn_core.store.spreadsheets import to_csv
from vnn_core.text import counted

NAMES = ["id", "label", "split", "part", "count", "path", "format"]
FACTS = ["size_assumed", "volume_mm3", "triangles"]
SIDES = ["length_mm", "width_mm", "height_mm"]  # of `size_mm`, in a spreadsheet


@dataclass(frozen=True)
class Exported:
    out: str
    shapes: int
    model: str
    space: str | None  # a spreadsheet holds no descriptors

    def __str__(self) -> str:
        what = f"{self.space} descriptor[s] of model {self.model}" if self.space else "shape[s]"
        return f"{self.out}: {counted(self.shapes, what)}"


def export(
    store: options.StoreUri,
    out: Annotated[str, Option(help="A Parquet file, or a .csv file without the descriptors.")],
    catalog: options.CatalogName = None,
    space: Annotated[Space, Option(help="Which descriptor.")] = "plain",
    parts: Annotated[bool, Option("--parts", help="A row for each part of a file too.")] = False,
) -> Exported:
    """Write every shape of a catalog with its label, size, attributes and descriptor."""
    current, file = Searcher(store), Location.parse(out)
    items = current.index.items if parts else whole_files(current.index.items)
    catalog = choose_catalog(current.store, catalog)
    if not len(items := items.filter(equal(items["catalog"], catalog))):
        raise VnnError(f"catalog {catalog!r} is not searchable yet: run `vnn nightly`")
    if suffix(file.name) == ".csv":
        file.write_bytes(_spreadsheet(items))
        return Exported(file.uri, len(items), current.release.model, None)
    space, part = resolve_space(space, current.model.spec), current.index.manifest.descriptors
    vectors = read_descriptors(current.store, part, space, items["key"])
    descriptors = pa.FixedSizeListArray.from_arrays(np.ravel(vectors), vectors.shape[1])
    rows = items.select([*NAMES, "size_mm", *FACTS, "left_out", "attributes"])
    file.write_bytes(to_bytes(rows.add_column(3, "descriptor", descriptors)))
    return Exported(file.uri, len(items), current.release.model, space)


def _spreadsheet(items: pa.Table) -> bytes:
    """Each attribute has a column of its own."""
    attributes = pc.unique(items["attributes"].combine_chunks().keys).to_pylist()

    def rows() -> Iterator[list[object]]:
        columns = items.select([*NAMES, "size_mm", *FACTS, "left_out", "attributes"])
        for item in (item for batch in columns.to_batches(4096) for item in batch.to_pylist()):
            own = dict(item["attributes"] or ())
            cells = [
                *(item[name] for name in NAMES),
                *(item["size_mm"] or [None] * len(SIDES)),
                *(item[name] for name in FACTS),
                "; ".join(item["left_out"] or ()),
                *map(own.get, attributes),
            ]
            yield [float(f"{cell:.6g}") if isinstance(cell, float) else cell for cell in cells]

    return to_csv(distinct_names([*NAMES, *SIDES, *FACTS, "left_out", *attributes]), rows())
