"""How well a shape fits a query, on one scale for all queries. From 0.5 on, it is a good match.

The constants are fitted to queries that a catalog can and cannot answer, with SigLIP 2.
"""

import numpy as np

WORDS_COSINE, WORDS_SLOPE = 0.104, 50
# Drawings and real scenes lie far from all views, so less is asked of a picture far from them.
DISTANCE_WEIGHT, LIKENESS_WEIGHT = 0.83, 0.1
PICTURE_LEVEL, PICTURE_SLOPE = 1.36, 40
CENTRED_COSINE, CENTRED_SLOPE = 0.38, 10  # enough by itself, as for a picture of that very shape
STEP = 1e-6  # between equal scores, which keeps their order


def logistic(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -values))


def of_words(cosines: np.ndarray) -> np.ndarray:
    return logistic(WORDS_SLOPE * (cosines - WORDS_COSINE))


def of_picture(
    cosines: np.ndarray, centred: np.ndarray, distance: float, likeness: np.ndarray
) -> np.ndarray:
    """In SigLIP's space: plain cosines, those about the shapes' centre, and the distance to it."""
    evidence = cosines + DISTANCE_WEIGHT * distance + LIKENESS_WEIGHT * likeness
    odds = PICTURE_SLOPE * (evidence - PICTURE_LEVEL), CENTRED_SLOPE * (centred - CENTRED_COSINE)
    return logistic(np.maximum(*odds))


def in_order_of(scores: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """The same order as the scores give. The shape in each place gets the fit of that rank."""
    ranked = np.empty(len(scores), np.float32)
    falling = np.sort(fits)[::-1] * np.exp(-STEP * np.arange(len(fits)))
    ranked[np.argsort(-scores, kind="stable")] = falling
    return ranked
