"""The part of a release's index that answers photos and words."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import safetensors.numpy

from vnn_core.errors import VnnError
from vnn_core.models.model import Model
from vnn_core.photos.matcher import Gallery, Matcher
from vnn_core.retrieval.index import Index
from vnn_core.retrieval.vectors import Matches
from vnn_core.store.columns import among
from vnn_core.store.manifests import PhotoContents
from vnn_core.store.store import Store

CANDIDATES = 4096  # that each of a query's probes puts forward, for the matcher to score


class PhotoIndex:
    def __init__(self, index: Index, model: Model) -> None:
        if index.manifest.photos is None:
            raise not_multimodal()
        self.index, self.model, self.contents = index, model, index.manifest.photos

    @cached_property
    def matcher(self) -> Matcher:
        return open_matcher(self.index.store, self.contents, self.model)

    @cached_property
    def multimodal(self) -> np.ndarray:
        return among(self.index.items["catalog"], self.contents.multimodal)

    def by_photo(
        self, features: Sequence[np.ndarray], k: int, allowed: np.ndarray | None
    ) -> Matches:
        """Labelled photos serve every catalog; without them, only multimodal ones answer."""
        allowed = allowed if self.contents.classes else self._only_multimodal(allowed)
        meant = bool(self.multimodal[... if allowed is None else allowed].all())
        spaces = ["looks", "meanings"] if meant and self.contents.multimodal else ["looks"]
        gallery = self._candidates(self.matcher.photo_probes(features, spaces), k, allowed)
        return _best(gallery.rows, self.matcher.photo_scores(features, gallery), k)

    def by_words(self, vector: np.ndarray, k: int, allowed: np.ndarray | None) -> Matches:
        probes = {"meanings": self.matcher.meaning(vector)[None]}
        gallery = self._candidates(probes, k, self._only_multimodal(allowed))
        return _best(gallery.rows, self.matcher.text_scores(vector, gallery), k)

    def _only_multimodal(self, allowed: np.ndarray | None) -> np.ndarray | None:
        able = self.multimodal if allowed is None else self.multimodal & allowed
        if not self.contents.multimodal or (not able.any() and (allowed is None or allowed.any())):
            raise not_multimodal()
        return None if able.all() else able

    def _candidates(
        self, probes: dict[str, np.ndarray], k: int, allowed: np.ndarray | None
    ) -> Gallery:
        spaces, count = {name: self.index.space(name) for name in probes}, max(k, CANDIDATES)
        found = [
            rows
            for name in spaces
            for rows, _ in spaces[name].nearest(probes[name], count, allowed)
        ]
        rows = np.unique(np.concatenate(found))
        return Gallery(rows, {name: space.vectors(rows) for name, space in spaces.items()})


def open_matcher(store: Store, contents: PhotoContents, model: Model) -> Matcher:
    arrays = safetensors.numpy.load(contents.arrays.read(store))
    return Matcher(contents.config, arrays, model.statistics, model.spec.ranking, contents.siglip)


def not_multimodal() -> VnnError:
    return VnnError(
        "these shapes cannot be searched that way yet: `vnn embed SOURCE --multimodal` makes a "
        "catalog searchable by photo and by words"
    )


def _best(rows: np.ndarray, scores: np.ndarray, k: int) -> Matches:
    best = np.argsort(-scores, kind="stable")[:k]
    return rows[best], scores[best]
