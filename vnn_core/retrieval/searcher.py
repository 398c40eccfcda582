"""Single queries against one release. No Ray; and no model until a mesh is the query."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import pyarrow.compute as pc

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch_file
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.models.model import Model
from vnn_core.retrieval.index import Index
from vnn_core.store.registry import Release, load_model, require_release
from vnn_core.store.store import Store

if TYPE_CHECKING:
    from vnn_core.models.encoding import ViewEncoder


class Hit(TypedDict):
    id: str
    catalog: str
    label: str | None
    score: float


class Searcher:
    """Answers from a given release, or the one that was current when it was made."""

    def __init__(
        self, store: Store | str | os.PathLike[str], release: Release | None = None
    ) -> None:
        self.store = store if isinstance(store, Store) else Store.open(store)
        self.release = release or require_release(self.store)
        self.index = Index(self.store, self.release.index)

    @cached_property
    def model(self) -> Model:
        return load_model(self.store, self.release.model)

    @cached_property
    def encoder(self) -> ViewEncoder:
        from vnn_core.models.encoding import ViewEncoder

        return ViewEncoder(self.model.spec.encoder, self.model.encoder_weights)

    def search(
        self,
        query: str | os.PathLike[str],
        k: int = 10,
        catalog: str | None = None,
        label: str | None = None,
        up: Axis | None = None,
    ) -> list[Hit]:
        """The `k` shapes most like a mesh file or, if there is no such file, a stored id."""
        query, allowed = os.fspath(query), self.index.mask(catalog, label)
        if Location.parse(query).is_file():
            vector = self.mesh_vector(fetch_file(query), up)
        else:
            vector = self.index.vectors.vectors(np.array([self.find(query, catalog)]))[0]
        return self.hits(vector, k, allowed)

    def find(self, query: str, catalog: str | None = None) -> int:
        """The index row of `ID` or `CATALOG:ID`. Where several catalogs have it, `catalog`'s."""
        owners = self._owners(query)
        named, _, rest = query.partition(":")
        if not owners and named in self.index.catalogs:
            owners, catalog = {c: row for c, row in self._owners(rest).items() if c == named}, named
        if not owners:
            raise VnnError("no such file, and no shape with this id")
        if catalog is not None and catalog in owners:
            return owners[catalog]
        if len(owners) > 1:
            choices = " or ".join(f"{name}:{query}" for name in owners)
            raise VnnError(f"several catalogs have this id: ask for {choices}")
        return next(iter(owners.values()))

    def mesh_vector(self, fetched: Fetched, up: Axis | None = None) -> np.ndarray:
        """A mesh's search vector. With no `up`, in the pose that the stored shapes fit best."""
        from vnn_core.ingest import draw
        from vnn_core.retrieval.poses import query_vector

        mesh, recipe = fetched.mesh(), self.model.spec.render

        def encode(axis: Axis, only: Sequence[int] | None) -> np.ndarray:
            return self.encoder(draw(fetched, mesh, recipe, axis, only))

        return query_vector(mesh, up, encode, self.model, self.index.vectors)

    def hits(self, vector: np.ndarray, k: int, allowed: np.ndarray | None = None) -> list[Hit]:
        if k < 1:
            raise VnnError("k must be at least 1")
        [(rows, scores)] = self.index.vectors.ranked(
            vector[None], k, self.model.spec.ranking, allowed
        )
        items = self.index.items.select(["id", "catalog", "label"]).take(rows).to_pylist()
        return [
            Hit(id=item["id"], catalog=item["catalog"], label=item["label"], score=round(score, 6))
            for item, score in zip(items, scores.tolist(), strict=True)
        ]

    def _owners(self, shape_id: str) -> dict[str, int]:
        items = self.index.items
        rows = pc.indices_nonzero(pc.equal(items["id"], shape_id)).to_pylist()
        return {items["catalog"][row].as_py(): row for row in rows}
