"""Scores shapes for a photo or for words: all of them roughly, then a shortlist with care.

A shape has a `look` (the model's general descriptor) and, if its catalog is multimodal, a
`meaning` (from SigLIP). Labelled photos add a classifier of photos, and class scores of shapes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
MODEL = "model."  # the prefix of the model's statistics among the arrays


class Matcher:
    """`rows` are those of the shapes to score. No query leaves anything behind for the next."""

    def __init__(self, config: PhotoConfig, arrays: Arrays) -> None:
        self.config, self.arrays, self.multimodal = config, arrays, arrays["multimodal"]
        self._last_walk: tuple[tuple[str, bytes], np.ndarray] | None = None

    def text_scores(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        match = self._meaning_match(vector, rows)
        return _refined(match, lambda best: self._clusters("meanings", rows[best], match[best]))

    def photo_scores(self, features: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """`features` are the photo's, in the order of `photo_encodings`."""
        arrays, vector = self.arrays, unit(features[0].astype(np.float32))
        if self.config.encoder:
            classes = softmax(vector @ arrays["weights"] + arrays["bias"])
            return class_similarity(classes, arrays["class_scores"][rows], self.config)

        statistics = {n.removeprefix(MODEL): a for n, a in arrays.items() if n.startswith(MODEL)}
        [look] = general_vectors(statistics, features[1][None, None].astype(np.float32))
        likeness = (arrays["looks"] @ look)[rows]
        classes = self._trusted_classes(vector)
        direct = (arrays["class_scores"] @ classes)[rows] + LIKENESS_WEIGHT * likeness
        direct += np.maximum(0, likeness - VERY_SHAPE[0]) / (VERY_SHAPE[1] - VERY_SHAPE[0])
        # What the classifier cannot place is left to the gallery's own clusters.
        doubt, space, match = 1 - classes.sum(), "looks", likeness
        if self.multimodal[rows].all():
            space, match = "meanings", self._meaning_match(vector, rows)
        return _refined(
            direct + doubt * match,
            lambda best: direct[best] + doubt * self._clusters(space, rows[best], match[best]),
        )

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

    def _meaning_match(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (self.arrays["meanings"] @ (vector @ self.arrays["damping"]))[rows]

    def _clusters(self, space: str, rows: np.ndarray, match: np.ndarray) -> np.ndarray:
        key, last = (space, rows.tobytes()), self._last_walk
        if last is None or last[0] != key:  # in a small gallery, every shortlist is the same
            last = self._last_walk = key, graph.walk(self.arrays[space][rows])
        return graph.spread(last[1], match) + OWN_WEIGHT * graph.standardised(match)


@dataclass(frozen=True)
class Ensemble:
    """The mean score of matchers that share their shapes and their photo encoder."""

    members: Sequence[Matcher]

    def photo_scores(self, features: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        return np.mean([member.photo_scores(features, rows) for member in self.members], axis=0)


def _refined(rough: np.ndarray, refine: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The shortlist gets new scores, of at most 1; the other shapes follow it in their order."""
    if not len(rough):
        return rough
    best = np.sort(np.argpartition(-rough, min(SHORTLIST, len(rough)) - 1)[:SHORTLIST])
    fine = refine(best)
    scores = rough - rough[best].min() + fine.min() - 1e-4
    scores[best] = fine
    return (scores / max(1, fine.max())).astype(np.float32)
