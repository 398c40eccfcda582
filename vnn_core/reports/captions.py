"""What stands under a shape's picture: its name, shortened among those shown, and its size."""

from collections.abc import Iterable

from vnn_core.duplicates.sizes import length_text
from vnn_core.reports.shortening import short_names
from vnn_core.store.columns import among, texts
from vnn_core.store.store import Store
from vnn_core.store.table import Row

NAME_WIDTH = 28  # characters on a small card


class Captions:
    """For some shapes of one catalog."""

    def __init__(self, store: Store, catalog: str, ids: Iterable[str]) -> None:
        self.catalog, self.names = catalog, short_names(ids, NAME_WIDTH)
        rows = store.shapes.read(catalog, ["id", "size_mm", "size_assumed"])
        shown = rows.filter(among(rows["id"], texts(list(self.names)))).to_pylist()
        self.sizes = {row["id"]: size_of(row) for row in shown}


def size_of(item: Row) -> str:
    """The page says once what the question mark means."""
    sides = "\N{MULTIPLICATION SIGN}".join(
        length_text(side, 3).replace(",", "") for side in item["size_mm"] or ()
    )
    return sides and f"{sides} mm" + "?" * bool(item["size_assumed"])
