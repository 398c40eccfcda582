"""The search vector of a trained model: general features, then class scores as far as they hold.

Class scores rank the classes that a model knows best, and others badly. So they count only for
a shape that looks like the training shapes, and only among neighbours that do too.
"""

import numpy as np

from vnn_core.models.statistics import GENERAL_SIZE, Arrays, narrowing, softmax, unit

MAX_CLASS_SIZE = 512
MAX_TRUST = 0.98  # The general part never vanishes: it orders the shapes within a class.
UNSURE_TRUST = 0.9
USUAL = (1, 1.5)  # the familiarity, where 1 is that of the loneliest training shapes, that earns it
CLOSE_LOGITS = 0.1  # Keeps a shape between two classes from jumping to either.
# Class scores count not at all, and fully, at these mean shares of a shortlist's vectors.
SHORTLIST_SHARES = (0.35, 0.55)


def fit_familiarity(general: np.ndarray) -> Arrays:
    """Training shapes' general vectors, and how near to one an unknown and a known shape come."""
    likeness = general @ general.T
    np.fill_diagonal(likeness, -1)
    loneliest, usual = np.quantile(likeness.max(1), [0.02, 0.5])
    bounds = [loneliest - max(usual - loneliest, 0.1), loneliest]
    return {"anchors": general.astype(np.float16), "familiar": np.array(bounds, np.float32)}


def search_vectors(statistics: Arrays, general: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The class part points to the likelier classes. Its length is how far they can be trusted.

    That is far if the model is sure. It is far too for a shape that is as near to the training
    shapes as they are to each other: there, even an unsure model ranks better than none.
    """
    nearest = (general @ statistics["anchors"].T.astype(np.float32)).max(1)
    unknown, known = statistics["familiar"]
    familiarity = (nearest - unknown) / (known - unknown)
    sureness = np.linalg.norm(softmax(logits), axis=1)
    trust = np.maximum(sureness, np.interp(familiarity, USUAL, (0, UNSURE_TRUST)))
    trust *= MAX_TRUST * familiarity.clip(0, 1)
    likelier = unit((logits - logits.mean(1, keepdims=True) + CLOSE_LOGITS).clip(0))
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
