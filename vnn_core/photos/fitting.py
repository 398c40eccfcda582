"""Works out a matcher's arrays from stored features. It never sees a shape's label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from vnn_core.models.model import Model
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import Arrays, softmax, unit
from vnn_core.photos import graph
from vnn_core.photos.config import class_key
from vnn_core.photos.matcher import MODEL

SAMPLE = 2000  # of shapes or photos, where the cost grows with the square
DAMPED_FROM = 5  # times the mean variance between a shape's views
FREEDOM = 300  # the classifier's inverse weight decay
# Photos of other things mostly lie below this cosine to the nearest labelled photo. It is lowered
# to keep this margin to the labelled photos' own neighbours.
UNFAMILIAR, MARGIN = 0.68, 0.09
ROUNDS = 5
NAME_SHARPNESS = 100  # about SigLIP's own
MOST_CONFUSION = 0.1  # the share of a class's photos that another class's name may claim


@dataclass(frozen=True)
class Shapes:
    """What a model knows of the shapes of an index, row by row."""

    looks: np.ndarray
    class_scores: np.ndarray | None
    multimodal: np.ndarray  # a mask
    siglip: np.ndarray | None  # for the rows of that mask: (rows, views, width)


@dataclass(frozen=True)
class Photos:
    """Labelled photos to learn from."""

    features: np.ndarray
    labels: np.ndarray  # numbers into `classes`
    classes: Sequence[str]
    embed_name: Callable[[str], np.ndarray]  # of a class, by its key


def fit_matcher(config: PhotoConfig, model: Model, shapes: Shapes, photos: Photos | None) -> Arrays:
    arrays = {MODEL + name: array for name, array in model.statistics.items()}
    arrays |= {"looks": shapes.looks, "multimodal": shapes.multimodal}
    if shapes.siglip is not None:
        arrays["damping"], meanings = _fit_meanings(shapes.siglip)
        arrays["meanings"] = np.zeros((len(shapes.looks), meanings.shape[1]), np.float32)
        arrays["meanings"][shapes.multimodal] = meanings
    if photos is None:
        return arrays | {"class_scores": np.zeros((len(shapes.looks), 0), np.float32)}

    vectors, classes = unit(photos.features), list(photos.classes)
    arrays |= _fit_classifier(vectors, photos.labels) | _fit_familiarity(vectors)
    untaught = sorted(set(map(class_key, model.spec.classes)) - set(classes))
    if untaught and not config.encoder:
        classes, arrays["names"] = _fit_names(photos, vectors, untaught)
    scores = arrays["class_scores"] = np.zeros((len(shapes.looks), len(classes)), np.float32)
    for column, name in enumerate(map(class_key, model.spec.classes)):
        if name in classes and shapes.class_scores is not None:
            scores[:, classes.index(name)] += shapes.class_scores[:, column]
    unmatched = np.flatnonzero(~scores.any(0))
    if len(unmatched) and shapes.multimodal.all() and not config.encoder:
        centres = np.stack(
            [vectors[photos.labels == at].mean(0) for at in np.unique(photos.labels)]
        )
        adapted = _adapt(centres @ arrays["damping"], arrays["meanings"])
        scores[:, unmatched] = adapted[:, unmatched]
    return arrays | {"scored": np.asarray(scores.any(0))}


def _fit_meanings(siglip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map that damps what changes with the viewpoint, and the shapes' centred vectors."""
    sample = _sample(siglip).astype(np.float32)
    changes = (sample - sample.mean(1, keepdims=True)).reshape(-1, sample.shape[2])
    variances, axes = np.linalg.eigh(changes.T @ changes)
    damping = axes * (1 + variances.clip(0) / (DAMPED_FROM * variances.mean() + 1e-9)) ** -0.5
    means = siglip.mean(1, dtype=np.float32)
    return damping, unit((means - means.mean(0)) @ damping)


def _fit_classifier(vectors: np.ndarray, labels: np.ndarray) -> Arrays:
    """A softmax layer, in which a small class weighs as much as a large one."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=FREEDOM, class_weight="balanced", max_iter=500).fit(
        vectors, labels
    )
    layer = np.vstack([fitted.coef_.T, fitted.intercept_]).astype(np.float32)
    if layer.shape[1] == 1:  # of two classes, scikit-learn gives the second's odds alone
        layer = np.hstack([np.zeros_like(layer), layer])
    return {"weights": layer[:-1], "bias": layer[-1]}


def _fit_familiarity(vectors: np.ndarray) -> Arrays:
    exemplars = _sample(vectors)
    nearest_other = np.partition(exemplars @ exemplars.T, -2)[:, -2]
    floor = min(UNFAMILIAR, np.quantile(nearest_other, 0.05) - MARGIN)
    return {"exemplars": exemplars, "unfamiliar": np.array([floor], np.float32)}


def _fit_names(
    photos: Photos, vectors: np.ndarray, untaught: list[str]
) -> tuple[list[str], np.ndarray]:
    """All classes with their names' vectors, less the untaught whose names claim others' photos."""
    classes, taught = [*photos.classes, *untaught], len(photos.classes)
    names = NAME_SHARPNESS * np.stack([photos.embed_name(name) for name in classes])
    claims = softmax(vectors @ names.T)
    confusion = np.max([claims[photos.labels == at].mean(0) for at in range(taught)], axis=0)
    kept = (np.arange(len(classes)) < taught) | (confusion < MOST_CONFUSION)
    return list(compress(classes, kept)), names[kept]


def _adapt(centres: np.ndarray, meanings: np.ndarray) -> np.ndarray:
    """Class scores for shapes that have no labels, from the centres of the photos' classes.

    Each class starts from the shapes nearest to its photos and spreads through the gallery, and
    classes compete for each shape. A cluster that no photo shows can stay out of all of them.
    """
    sample = _sample(meanings)
    ends = graph.walk(sample)
    scores = graph.spread(ends, sample @ centres.T) + 1e-9
    for _ in range(ROUNDS):
        scores *= np.sqrt(scores / scores.sum(1, keepdims=True))
        scores += ends @ scores
        scores /= scores.max(0)
    if len(sample) == len(meanings):
        return scores
    blocks = np.array_split(meanings, len(meanings) // SAMPLE)
    near = (graph.links(block, sample) for block in blocks)
    return np.concatenate([weights @ scores / weights.sum(1, keepdims=True) for weights in near])


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.random.RandomState(0).permutation(len(rows))[:SAMPLE])]
