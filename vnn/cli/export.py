"""A catalog's descriptors as one plain Parquet file."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
from typer import Option

from vnn.pipelines.runtime import options
from vnn_core.location import Location
from vnn_core.models.spaces import Space, resolve_space
from vnn_core.searcher import Searcher
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.parquet import to_bytes


@dataclass(frozen=True)
class Exported:
    out: str
    shapes: int
    model: str
    space: str

    def __str__(self) -> str:
        return f"{self.out}: {self.shapes} {self.space} descriptors of model {self.model}"


def export(
    store: options.StoreUri,
    out: Annotated[str, Option(help="The Parquet file to write.")],
    catalog: options.CatalogName = None,
    space: Annotated[Space, Option(help="Which descriptor.")] = "plain",
) -> Exported:
    """Write a catalog's id, label, split and descriptor for every shape."""
    current = Searcher(store)
    model, space = current.release.model, resolve_space(space, current.model.spec)
    items = current.index.items.filter(current.index.mask(choose_catalog(current.store, catalog)))
    vectors = read_descriptors(
        current.store, current.index.manifest.descriptors, space, items["key"]
    )
    descriptors = pa.FixedSizeListArray.from_arrays(np.ravel(vectors), vectors.shape[1])
    file = Location.parse(out)
    file.write_bytes(
        to_bytes(items.select(["id", "label", "split"]).append_column("descriptor", descriptors))
    )
    return Exported(file.uri, len(items), model, space)
