"""Works out a matcher's arrays from stored features. It never sees a shape's label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from vnn_core.models.statistics import Arrays, unit
from vnn_core.photos.config import PhotoConfig, class_key


@dataclass(frozen=True)
class Shapes:
    """What a model knows of the shapes of an index, row by row."""

    features: Callable[[np.ndarray], np.ndarray]  # of these rows: (rows, views, width)
    search: np.ndarray
    classes: Sequence[str]
    class_scores: np.ndarray | None
    multimodal: np.ndarray  # a mask
    meanings: np.ndarray | None  # the mean SigLIP vector of each row of that mask


@dataclass(frozen=True)
class Photos:
    """Labelled photos to learn from."""

    features: Sequence[np.ndarray]  # one (photos, width) for each encoder
    labels: np.ndarray
    classes: Sequence[str]


def fit_matcher(config: PhotoConfig, shapes: Shapes, photos: Photos | None) -> Arrays:
    arrays = {"multimodal": shapes.multimodal}
    if shapes.meanings is not None:
        arrays["meanings"] = np.zeros((len(shapes.search), shapes.meanings.shape[1]), np.float16)
        arrays["meanings"][shapes.multimodal] = unit(shapes.meanings - shapes.meanings.mean(0))
    if photos:
        inputs = np.hstack([unit(part.astype(np.float32)) for part in photos.features])
        arrays["weights"], arrays["bias"] = fit_classifier(inputs, photos.labels, 100)
        scores = np.zeros((len(shapes.search), len(photos.classes)), np.float32)
        for column, name in enumerate(shapes.classes):
            if class_key(name) in photos.classes:
                scores[:, photos.classes.index(class_key(name))] += shapes.class_scores[:, column]
        arrays["class_scores"] = scores
    return arrays


def fit_classifier(
    inputs: np.ndarray, labels: np.ndarray, freedom: float
) -> tuple[np.ndarray, ...]:
    """The weights (width, classes) and bias of a softmax layer. Small classes weigh as much."""
    fitted = LogisticRegression(C=freedom, class_weight="balanced", max_iter=500).fit(
        inputs, labels
    )
    layer = np.vstack([fitted.coef_.T, fitted.intercept_]).astype(np.float32)
    if layer.shape[1] == 1:  # of two classes, scikit-learn gives the second's odds alone
        layer = np.hstack([np.zeros_like(layer), layer])
    return layer[:-1], layer[-1]
