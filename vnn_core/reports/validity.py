"""Whether a stored score is still the one that `vnn evaluate` would give."""

from collections.abc import Iterator
from functools import cache
from typing import cast

import pyarrow as pa

from vnn_core.metrics.protocols import PROTOCOLS
from vnn_core.policy.splits import Split, in_split
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.columns import among, equal
from vnn_core.store.evaluations import Evaluation, named, shapes_digest
from vnn_core.store.registry import StoredModel
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store


class Validity:
    def __init__(self, store: Store) -> None:
        self._catalogs = read_catalogs(store, None)
        self._shapes = cache(lambda catalog: readable_shapes(store, [catalog]))

    def objection(self, name: str, asked: Evaluation, model: StoredModel) -> str | None:
        """Why the evaluation of this name no longer holds, in words."""
        if asked.catalog not in self._catalogs:
            return "the catalog was removed"
        if "-" not in name:  # format 1's names say nothing that can be checked
            return "scored by an earlier version of vnn"
        for sides in self._sides(asked):
            if name.endswith(shapes_digest(*sides)):
                now = named(asked, *sides, model.descriptors, model.spec.ranking).evaluation
                return None if asked.space == "photo" or name == now else "the ranking has changed"
        return "its shapes or labels have changed"

    def _sides(self, asked: Evaluation) -> Iterator[tuple[pa.Table, pa.Table]]:
        """The queries and gallery that it could have today. Its rows do not say who asked."""
        shapes = self._shapes(asked.catalog)
        chosen = in_split(shapes, cast(Split, asked.split))
        if asked.space == "photo":
            for name in (name for name, entry in self._catalogs.items() if entry.kind == "photos"):
                yield (photos := self._shapes(name)).filter(equal(photos["split"], "test")), chosen
        elif PROTOCOLS[asked.protocol].same_set:
            yield chosen, chosen
        else:
            yield chosen, in_split(shapes.filter(~among(shapes["id"], chosen["id"])), "all")
            for name in self._catalogs:
                for split in ("test", "val", "all"):
                    yield in_split(self._shapes(name), split), chosen
