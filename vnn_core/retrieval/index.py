"""A release's searchable shapes: their rows, and each kind of their vectors in the same order."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.errors import Damaged
from vnn_core.retrieval.segments import SegmentedIndex
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.store.manifests import Manifest, read_manifest
from vnn_core.store.shape_rows import read_items
from vnn_core.store.store import Store


class Index:
    """Loads each part when it is first asked for."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self._spaces: dict[str, VectorIndex] = {}

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.store, self.name)

    @cached_property
    def items(self) -> pa.Table:
        try:
            return read_items(self.store, self.manifest.shapes)
        except FileNotFoundError as error:
            raise Damaged(f"the shapes of index {self.name} are gone: {error}") from None

    @property
    def vectors(self) -> VectorIndex:
        """Those that a search by shape ranks."""
        return self.space("search")

    def space(self, name: str) -> VectorIndex:
        space = self.manifest.spaces[name]
        if space.key not in self._spaces:
            self._spaces[space.key] = SegmentedIndex(self.store, space, self.items)
        return self._spaces[space.key]

    @cached_property
    def catalogs(self) -> list[str]:
        return pc.unique(self.items["catalog"]).to_pylist()
