"""A release's shapes, arranged once so that no request has to scan them."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.retrieval.index import Index
from vnn_core.store.table import Row

FILTERS_KEPT = 128


class NotFound(VnnError):
    """A request names something that is not there."""


class Shelf:
    def __init__(self, index: Index) -> None:
        self._items = items = index.items
        self._rows: dict[str, dict[str, int]] = defaultdict(dict)
        columns = items.select(["catalog", "id"]).to_pydict().values()
        for row, (catalog, shape_id) in enumerate(zip(*columns, strict=True)):
            self._rows[catalog][shape_id] = row
        counts = items.group_by(["catalog", "label"]).aggregate([([], "count_all")])
        self.counts: dict[str, dict[str | None, int]] = {name: {} for name in self._rows}
        for count in counts.sort_by("label").to_pylist():
            self.counts[count["catalog"]][count["label"]] = count["count_all"]

        @lru_cache(FILTERS_KEPT)
        def select(catalog: str | None, label: str | None) -> tuple[np.ndarray | None, np.ndarray]:
            mask = index.mask(catalog, label)
            return mask, np.arange(len(items)) if mask is None else np.flatnonzero(mask)

        self._select = select

    def mask(self, catalog: str | None, label: str | None) -> np.ndarray | None:
        return self._select(catalog, label)[0]

    def rows(self, catalog: str | None, label: str | None) -> np.ndarray:
        return self._select(catalog, label)[1]

    def row(self, shape_id: str, catalog: str | None) -> int:
        """A shape needs no catalog if only one has its id."""
        owners = [n for n, rows in self._rows.items() if catalog in (None, n) and shape_id in rows]
        if not owners:
            raise NotFound("no shape with this id")
        if len(owners) > 1:
            raise VnnError(f"several catalogs have this id: name one of {', '.join(owners)}")
        return self._rows[owners[0]][shape_id]

    def items(self, rows: np.ndarray | list[int]) -> list[Row]:
        return self._items.take(np.asarray(rows, np.int64)).to_pylist()

    def item(self, shape_id: str, catalog: str | None) -> Row:
        return self.items([self.row(shape_id, catalog)])[0]
