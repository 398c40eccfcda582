"""Scores shapes for a photo or for words: the candidates roughly, then a shortlist with care.

A shape has a `look` (the model's general descriptor) and, if its catalog is multimodal, a
`meaning` (from SigLIP). Labelled photos add a classifier of photos, and class scores of shapes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import Arrays, general_vectors, softmax, unit
from vnn_core.photos import graph
from vnn_core.photos.similarity import class_similarity

SHORTLIST = 1000
# Beside 1 for the right class or cluster:
LIKENESS_WEIGHT = 0.25  # for the cosine of the looks, which orders a class
OWN_WEIGHT = 0.08  # for each deviation by which a shape's own match stands out
# A likeness past the first is a picture of that very shape; by the second it outweighs any class.
VERY_SHAPE = 0.48, 0.58
FAMILIAR_SPAN = 0.08  # in cosine to the nearest labelled photo, from no trust in the class to full
NAME_FITS = 4  # below this logit, no class's name describes a photo


class Gallery(NamedTuple):
    """The shapes to score."""

    rows: np.ndarray
    spaces: Arrays  # "looks", which end in the class scores, and "meanings" if all have one


class Matcher:
    """No query leaves anything behind for the next."""

    def __init__(self, config: PhotoConfig, arrays: Arrays, statistics: Arrays) -> None:
        self.config, self.arrays, self.statistics = config, arrays, statistics
        self.adapts = "adapted" in arrays
        self._last_walk: tuple[tuple[str, bytes], np.ndarray] | None = None

    def meanings(self, siglip: np.ndarray) -> np.ndarray:
        """Of shapes, from their views' features."""
        return unit(self.meaning(siglip.mean(1, dtype=np.float32) - self.arrays["centre"]))

    def meaning(self, vector: np.ndarray) -> np.ndarray:
        return (vector @ self.arrays["damping"]).astype(np.float32)

    def looks(
        self, general: np.ndarray, class_scores: np.ndarray | None, meanings: np.ndarray | None
    ) -> np.ndarray:
        """Of shapes: their general vectors, then their scores for the photos' classes."""
        scores = np.zeros((len(general), len(self.arrays.get("scored", ()))), np.float32)
        if class_scores is not None:
            scores += class_scores @ self.arrays["class_map"]
        if meanings is not None:
            scores += graph.carry(self.arrays["adapted"], self.arrays["sample"], meanings)
        return np.hstack([general, scores])

    def photo_probes(self, features: Sequence[np.ndarray], spaces: Sequence[str]) -> Arrays:
        """Vectors that are near the shapes which one of the terms of `photo_scores` favours."""
        vector, look, classes = self._read(features)
        looks = [np.r_[LIKENESS_WEIGHT * look, classes], np.r_[look, 0 * classes]]
        probes = {"looks": np.array(looks[: 1 + bool(classes.any() and look.any())], np.float32)}
        return probes | ({"meanings": self.meaning(vector)[None]} if "meanings" in spaces else {})

    def text_scores(self, vector: np.ndarray, gallery: Gallery) -> np.ndarray:
        meanings = gallery.spaces["meanings"]
        match = meanings @ self.meaning(vector)
        return _refined(
            match, lambda best: self._clusters(gallery.rows, meanings, match, best, "meanings")
        )

    def photo_scores(self, features: Sequence[np.ndarray], gallery: Gallery) -> np.ndarray:
        """`features` are the photo's, in the order of `photo_encodings`."""
        vector, look, classes = self._read(features)
        looks, class_scores = np.hsplit(gallery.spaces["looks"], [len(look)])
        if self.config.encoder:
            return class_similarity(classes, class_scores, self.config)
        likeness = looks @ look
        direct = class_scores @ classes + LIKENESS_WEIGHT * likeness
        direct += np.maximum(0, likeness - VERY_SHAPE[0]) / (VERY_SHAPE[1] - VERY_SHAPE[0])
        # What the classifier cannot place is left to the gallery's own clusters.
        doubt, space, vectors, match = 1 - classes.sum(), "looks", looks, likeness
        if "meanings" in gallery.spaces:
            space, vectors = "meanings", gallery.spaces["meanings"]
            match = vectors @ self.meaning(vector)

        def refine(best: np.ndarray) -> np.ndarray:
            return direct[best] + doubt * self._clusters(gallery.rows, vectors, match, best, space)

        return _refined(direct + doubt * match, refine)

    def _read(self, features: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A photo's vector, look and class scores. The papers' methods know no look."""
        vector = unit(features[0].astype(np.float32))
        if self.config.encoder:
            classes = softmax(vector @ self.arrays["weights"] + self.arrays["bias"])
            return vector, np.zeros(self.statistics["projection"].shape[1], np.float32), classes
        [look] = general_vectors(self.statistics, features[1][None, None].astype(np.float32))
        return vector, look, self._trusted_classes(vector)

    def _trusted_classes(self, vector: np.ndarray) -> np.ndarray:
        """Class scores. They fade for a photo unlike any labelled one, or a class no shape has."""
        arrays = self.arrays
        if "weights" not in arrays:
            return np.zeros(0, np.float32)
        nearest = (arrays["exemplars"] @ vector).max()
        trust = np.clip((nearest - arrays["unfamiliar"]) / FAMILIAR_SPAN, 0, 1)
        taught = trust * softmax(vector @ arrays["weights"] + arrays["bias"])
        # The model's classes that no photo shows come last. They are known by their names alone.
        named = taught[:0]
        if "names" in arrays:
            fit = arrays["names"] @ vector
            named = softmax(fit)[len(taught) :] * np.clip(fit.max() - NAME_FITS, 0, 1)
        return arrays["scored"] * np.concatenate([(1 - named.sum()) * taught, named])

    def _clusters(
        self, rows: np.ndarray, vectors: np.ndarray, match: np.ndarray, best: np.ndarray, space: str
    ) -> np.ndarray:
        key, last = (space, rows[best].tobytes()), self._last_walk
        if last is None or last[0] != key:  # in a small gallery, every shortlist is the same
            last = self._last_walk = key, graph.walk(vectors[best])
        return graph.spread(last[1], match[best]) + OWN_WEIGHT * graph.standardised(match[best])


def _refined(rough: np.ndarray, refine: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The shortlist gets new scores, of at most 1; the other shapes follow it in their order."""
    if not len(rough):
        return rough
    best = np.sort(np.argpartition(-rough, min(SHORTLIST, len(rough)) - 1)[:SHORTLIST])
    fine = refine(best)
    scores = rough - rough[best].min() + fine.min() - 1e-4
    scores[best] = fine
    return (scores / max(1, fine.max())).astype(np.float32)
