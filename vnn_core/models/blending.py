"""The search vector of a trained model: general features, then class scores as far as they hold.

Class scores rank the classes that a model knows best, and others badly. So they count only for
a shape that looks like the training shapes, and only among neighbours that do too.
"""

import numpy as np

from vnn_core.models.statistics import GENERAL_SIZE, Arrays, narrowing, unit

MAX_CLASS_SIZE = 512
MAX_TRUST = 0.98  # The general part never vanishes: it orders the shapes within a class.
# The familiarity that earns full trust, where the loneliest training shapes have 1. With fewer
# classes it takes more: a shape is then likelier to be of none of them.
CLASS_COUNTS, FAMILIAR_ENOUGH = (2, 10), (2.25, 1.5)
SURENESS_POWER = 0.25  # On familiar shapes, even an unsure model ranks better than none.
# Class scores count not at all, and fully, at these mean shares of a shortlist's vectors.
SHORTLIST_SHARES = (0.35, 0.55)


def fit_familiarity(general: np.ndarray) -> Arrays:
    """Training shapes' general vectors, and how near to one an unknown and a known shape come."""
    likeness = general @ general.T
    np.fill_diagonal(likeness, -1)
    loneliest, usual = np.quantile(likeness.max(1), [0.02, 0.5])
    bounds = [loneliest - max(usual - loneliest, 0.1), loneliest]
    return {"anchors": general.astype(np.float16), "familiar": np.array(bounds, np.float32)}


def search_vectors(statistics: Arrays, general: np.ndarray, class_scores: np.ndarray) -> np.ndarray:
    """The class part points to the likelier classes. Its length is how far they can be trusted."""
    nearest = (general @ statistics["anchors"].T.astype(np.float32)).max(1)
    unknown, known = statistics["familiar"]
    familiarity = (nearest - unknown) / (known - unknown)
    chance = 1 / class_scores.shape[1]
    sureness = np.linalg.norm(class_scores - chance, axis=1) / np.sqrt(1 - chance)
    enough = np.interp(class_scores.shape[1], CLASS_COUNTS, FAMILIAR_ENOUGH)
    trust = MAX_TRUST * (familiarity / enough).clip(0, 1) * sureness**SURENESS_POWER
    likelier = unit(class_scores - chance)
    if likelier.shape[1] > MAX_CLASS_SIZE:
        likelier = unit(likelier @ narrowing(likelier.shape[1], MAX_CLASS_SIZE))
    padded = np.pad(general, ((0, 0), (0, GENERAL_SIZE - general.shape[1])))
    return _join(padded, trust[:, None] * likelier)


def in_context(vectors: np.ndarray) -> np.ndarray:
    """A shortlist's search vectors, with less of their class scores if few shapes have any."""
    general, known = vectors[:, :GENERAL_SIZE], vectors[:, GENERAL_SIZE:]
    trust = np.interp(np.square(known).sum(1).mean(), SHORTLIST_SHARES, (0, 1))
    return _join(unit(general), trust * known)


def _join(general: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Unit vectors, in which the general part has what length the class scores leave."""
    rest = np.sqrt(np.maximum(1 - np.square(known).sum(1, keepdims=True), 0))
    return np.hstack([rest * general, known], dtype=np.float32)
