"""Scores shapes for a photo or for words: all of them roughly, then a shortlist with care."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vnn_core.models.statistics import Arrays, unit
from vnn_core.photos.config import PhotoConfig
from vnn_core.photos.similarity import class_similarity, softmax


class Matcher:
    def __init__(self, config: PhotoConfig, arrays: Arrays) -> None:
        self.config, self.arrays = config, arrays
        self.multimodal = arrays["multimodal"]

    @cached_property
    def _meanings(self) -> np.ndarray:
        return self.arrays["meanings"].astype(np.float32)

    def text_scores(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (self._meanings @ vector)[rows]

    def photo_scores(self, features: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        arrays = self.arrays
        vectors = [unit(vector.astype(np.float32)) for vector in features]
        if "weights" not in arrays:
            return self.text_scores(vectors[0], rows)
        classes = softmax(np.concatenate(vectors) @ arrays["weights"] + arrays["bias"])
        return class_similarity(classes, arrays["class_scores"][rows], self.config)
