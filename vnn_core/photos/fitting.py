"""Works out a matcher's arrays from stored features. It never sees a shape's label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import Arrays, softmax, unit
from vnn_core.photos import graph
from vnn_core.photos.classes import class_key
from vnn_core.photos.matcher import Matcher

EXEMPLARS = 2000  # photos that a query is compared with, at most
DAMPED_FROM = 5  # times the mean variance between a shape's views
FREEDOM = 300  # the classifier's inverse weight decay
# Photos of other things mostly lie below this cosine to the nearest labelled photo. It is lowered
# to keep this margin to the labelled photos' own neighbours.
UNFAMILIAR, MARGIN = 0.68, 0.09
ROUNDS = 5
NAME_SHARPNESS = 100  # about SigLIP's own
MOST_CONFUSION = 0.1  # the share of a class's photos that another class's name may claim


@dataclass(frozen=True)
class Photos:
    """Labelled photos to learn from."""

    features: np.ndarray
    labels: np.ndarray  # numbers into `classes`
    classes: Sequence[str]
    embed_name: Callable[[str], np.ndarray]  # of a class, by its key


def fit_matcher(
    config: PhotoConfig,
    model_classes: Sequence[str],
    siglip: np.ndarray | None,
    photos: Photos | None,
    adapt: bool,
) -> Arrays:
    """`siglip` is of a sample of the shapes. With `adapt`, it scores classes that no shape has."""
    arrays = {} if siglip is None else _fit_meanings(siglip)
    if photos is None:
        return arrays
    vectors, classes = unit(photos.features), list(photos.classes)
    arrays |= _fit_classifier(vectors, photos.labels) | _fit_familiarity(vectors)
    known = [class_key(name) for name in model_classes]
    if (untaught := sorted(set(known) - set(classes))) and not config.encoder:
        classes, arrays["names"] = _fit_names(photos, vectors, untaught)
    arrays["class_map"] = (np.array(known, str)[:, None] == classes).astype(np.float32)
    scored = arrays["class_map"].any(0)
    if adapt and siglip is not None and not scored.all():
        matcher, taught = Matcher(config, arrays, {}), range(len(photos.classes))
        centres = np.stack([vectors[photos.labels == at].mean(0) for at in taught])
        arrays["sample"] = unit(matcher.meanings(siglip))
        adapted = _adapt(matcher.meaning(centres), arrays["sample"])
        arrays["adapted"] = np.pad(adapted, [(0, 0), (0, len(classes) - len(taught))]) * ~scored
        scored = np.ones_like(scored)
    return arrays | {"scored": np.asarray(scored)}


def _fit_meanings(siglip: np.ndarray) -> Arrays:
    """The shapes' centre, and a map that damps what changes with the viewpoint."""
    sample = siglip.astype(np.float32)
    changes = (sample - sample.mean(1, keepdims=True)).reshape(-1, sample.shape[2])
    variances, axes = np.linalg.eigh(changes.T @ changes)
    damping = axes * (1 + variances.clip(0) / (DAMPED_FROM * variances.mean() + 1e-9)) ** -0.5
    return {"centre": sample.mean(1).mean(0), "damping": damping}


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
    exemplars = vectors[np.sort(np.random.RandomState(0).permutation(len(vectors))[:EXEMPLARS])]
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


def _adapt(centres: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Class scores for shapes that have no labels, from the centres of the photos' classes.

    Each class starts from the shapes nearest to its photos and spreads through the gallery, and
    classes compete for each shape. A cluster that no photo shows can stay out of all of them.
    """
    ends = graph.walk(sample)
    scores = graph.spread(ends, sample @ centres.T) + 1e-9
    for _ in range(ROUNDS):
        scores *= np.sqrt(scores / scores.sum(1, keepdims=True))
        scores += ends @ scores
        scores /= scores.max(0)
    return scores
