"""Scores shapes for a photo or for words: the candidates roughly, then a shortlist with care.

A shape has a `look` (the model's general descriptor) and, if its catalog is multimodal, a
`meaning` (from SigLIP). Labelled photos add a classifier of photos, and class scores of shapes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from vnn_core.models.config import FIRST_SIGLIP, SIGLIP, RankingConfig, SiglipConfig
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import Arrays, general_vectors, softmax, unit
from vnn_core.photos import calibration, graph
from vnn_core.photos.similarity import class_similarity

SHORTLIST = 1000
# Beside 1 for the right class or cluster, for each deviation by which a shape's match stands out:
OWN_WEIGHT, WORDS_WEIGHT = 0.08, 0.4  # Words more often mean one shape than a photo does.
PLAIN_WEIGHT = 3  # of a photo's plain cosine, which varies less than its centred one
FAMILIAR_SPAN = 0.08  # in cosine to the nearest labelled photo, from no trust in the class to full
NAME_FITS = {SIGLIP: 8, FIRST_SIGLIP: 4}  # below this logit, no class's name describes a photo


class Gallery(NamedTuple):
    """The shapes to score."""

    rows: np.ndarray
    spaces: Arrays  # "looks", which end in the class scores, and "meanings" if all have one


@dataclass(eq=False, repr=False)
class Matcher:
    """No query leaves anything behind for the next."""

    config: PhotoConfig
    arrays: Arrays
    statistics: Arrays
    ranking: RankingConfig = field(default_factory=RankingConfig)
    siglip: SiglipConfig = SIGLIP
    _last_walk: tuple[tuple[str, bytes], np.ndarray] | None = field(default=None, init=False)

    @property
    def adapts(self) -> bool:
        return "adapted" in self.arrays

    @property
    def is_calibrated(self) -> bool:
        """If not, scores only order one query's results."""
        return self.siglip != FIRST_SIGLIP

    def meanings(self, siglip: np.ndarray) -> np.ndarray:
        """Of shapes, from their views' features. They keep their lengths, for `_cosines`."""
        return self.meaning(siglip.mean(1, dtype=np.float32) - self.arrays["centre"])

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
            scores += graph.carry(self.arrays["adapted"], self.arrays["sample"], unit(meanings))
        return np.hstack([general, scores])

    def photo_probes(self, features: Sequence[np.ndarray], spaces: Sequence[str]) -> Arrays:
        """Vectors that are near the shapes which one of the terms of `photo_scores` favours."""
        vector, look, classes = self._read(features)
        looks = [np.r_[self.ranking.likeness_weight * look, classes], np.r_[look, 0 * classes]]
        probes = {"looks": np.array(looks[: 1 + bool(classes.any() and look.any())], np.float32)}
        return probes | ({"meanings": self.meaning(vector)[None]} if "meanings" in spaces else {})

    def text_scores(self, vector: np.ndarray, gallery: Gallery) -> np.ndarray:
        meanings = unit(gallery.spaces["meanings"])
        match = meanings @ self.meaning(vector)
        clusters = partial(self._clusters, gallery.rows, meanings, match, space="meanings")
        if not self.is_calibrated:
            return _refined(match, clusters)
        cosines = self._cosines(vector, gallery)
        own = match + cosines
        scores = _refined(own, lambda at: clusters(at) + WORDS_WEIGHT * graph.standardised(own[at]))
        return calibration.in_order_of(scores, calibration.of_words(cosines))

    def photo_scores(self, features: Sequence[np.ndarray], gallery: Gallery) -> np.ndarray:
        """`features` are the photo's, in the order of `photo_encodings`."""
        vector, look, classes = self._read(features)
        looks, class_scores = np.hsplit(gallery.spaces["looks"], [len(look)])
        if self.config.encoder:
            return class_similarity(classes, class_scores, self.config)
        likeness, agreement = looks @ look, class_scores @ classes
        fits = [agreement, calibration.logistic(self._very_shape(likeness))]
        space, vectors, match = "looks", looks, likeness
        if "meanings" in gallery.spaces:
            space, vectors = "meanings", unit(gallery.spaces["meanings"])
            match = vectors @ self.meaning(vector)
            if self.is_calibrated:
                offset = vector - self.arrays["centre"]
                cosines, distance = self._cosines(vector, gallery), float(np.linalg.norm(offset))
                centred = vectors @ unit(self.meaning(offset))
                fits.append(calibration.of_picture(cosines, centred, distance, likeness))
                likeness = (likeness + centred) / 2  # SigLIP sees colours, and the look does not
                match = centred + PLAIN_WEIGHT * cosines
        direct = agreement + self.ranking.likeness_weight * likeness
        direct += self._very_shape(likeness).clip(0)
        doubt = 1 - classes.sum()  # What the classifier cannot place is left to the clusters.

        def refine(best: np.ndarray) -> np.ndarray:
            return direct[best] + doubt * self._clusters(gallery.rows, vectors, match, best, space)

        scores = _refined(direct + doubt * match, refine)
        return calibration.in_order_of(scores, np.max(fits, 0)) if self.is_calibrated else scores

    def _very_shape(self, likeness: np.ndarray) -> np.ndarray:
        """0 where a picture begins to be of that very shape, and 1 where it outweighs any class."""
        first, sure = self.ranking.very_shape
        return (likeness - first) / (sure - first)

    def _cosines(self, vector: np.ndarray, gallery: Gallery) -> np.ndarray:
        """With each shape's mean view as SigLIP gave it. The damping's columns are orthogonal."""
        undamped = self.meaning(vector) / np.square(self.arrays["damping"]).sum(0)
        return gallery.spaces["meanings"] @ undamped.astype("f4") + self.arrays["centre"] @ vector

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
            named = softmax(fit)[len(taught) :] * np.clip(fit.max() - NAME_FITS[self.siglip], 0, 1)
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
