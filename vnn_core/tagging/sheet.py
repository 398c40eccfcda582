"""A catalog with its suggested labels, as a spreadsheet that is also a manifest."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.catalogs.units import MILLIMETRES
from vnn_core.store.columns import places, take_or_null
from vnn_core.store.shape_rows import in_order
from vnn_core.store.spreadsheets import to_csv
from vnn_core.store.store import Store
from vnn_core.store.table import Row

HEADINGS = ["id", "label", "confidence", "best_guess", "path", "sub_label", "split", "up", "unit"]
UNITS = {size: name for name, size in MILLIMETRES.items()}


def tag_sheet(store: Store, catalog: str, tags: pa.Table) -> bytes:
    """A row for each file, with all that its source said of it, so that the catalog stays whole."""
    shapes = in_order(store.shapes.read(catalog))
    tags = take_or_null(tags, places(shapes["id"], tags["id"]))
    named = pc.unique(shapes["attributes"].combine_chunks().keys).to_pylist()
    attributes = [name for name in named if name not in HEADINGS]

    def rows() -> Iterator[list[object]]:
        for shape, tag in zip(_rows(shapes), _rows(tags), strict=True):
            is_given = not shape["unit_declared"] and shape["size_assumed"] is False
            yield [
                *(shape["id"], shape["label"] or tag["label"], tag["confidence"]),
                *(tag["best_guess"], shape["uri"], shape["sub_label"], shape["split"]),
                *(shape["given_up"], UNITS.get(shape["unit_mm"]) if is_given else None),
                *map(dict(shape["attributes"] or ()).get, attributes),
            ]

    return to_csv([*HEADINGS, *attributes], rows())


def _rows(table: pa.Table) -> Iterator[Row]:
    return (row for batch in table.to_batches(4096) for row in batch.to_pylist())
