"""MI3DOR's ways to compare a photo's class scores with each shape's."""

import numpy as np

from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import unit


def class_similarity(photo: np.ndarray, shapes: np.ndarray, config: PhotoConfig) -> np.ndarray:
    """A score for each row of `shapes` (N, C), given the photo's (C,). Larger is closer."""
    photo, shapes = (_prepared(scores, config) for scores in (photo, shapes))
    if config.similarity == "cross-entropy":
        shapes = np.log(np.maximum(shapes, 1e-12))
    return shapes @ photo


def _prepared(scores: np.ndarray, config: PhotoConfig) -> np.ndarray:
    ranks = np.argsort(-scores, axis=-1, kind="stable").argsort(-1)
    kept = scores * (ranks < (config.top_classes or scores.shape[-1]))
    if config.similarity == "normalised-dot":  # a softmax over the logits of the kept classes
        return kept / np.maximum(kept.sum(-1, keepdims=True), 1e-12)
    return unit(kept) if config.similarity == "cosine" else kept
