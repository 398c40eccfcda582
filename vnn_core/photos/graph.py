"""Shapes vouch for their neighbours: a random walk spreads scores over a gallery's clusters."""

import numpy as np

PERSISTENCE = 0.9  # the chance that a walk takes another step
ONE_WAY_LINK = 0.1  # its weight beside a mutual one
SHARPNESS = 2


def links(likeness: np.ndarray) -> np.ndarray:
    """A weight from each row to its likest few columns, and 0 to the others."""
    width, weights = likeness.shape[1], np.zeros_like(likeness)
    count = min(width, 1 + round(0.65 * width**0.5))
    is_near = likeness >= np.partition(likeness, -count, axis=1)[:, -count, None]
    weights[is_near] = np.square(likeness[is_near].clip(0)) + 1e-6
    return weights


def walk(vectors: np.ndarray) -> np.ndarray:
    """(N, N): where a walk from each shape ends. Multiplied by scores, it smooths them."""
    steps = links(vectors @ vectors.T)
    np.fill_diagonal(steps, 1e-9)
    steps = np.minimum(steps, steps.T) + ONE_WAY_LINK * np.maximum(steps, steps.T)
    steps /= steps.sum(1, keepdims=True)
    stay = np.eye(len(steps), dtype=np.float32)
    return (1 - PERSISTENCE) * np.linalg.inv(stay - PERSISTENCE * steps)


def standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(0)) / (scores.std(0) + 1e-6)


def spread(ends: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From 0 to 1: how much of the best `scores` lies in each shape's cluster, by `walk`."""
    seeds = np.exp(SHARPNESS * standardised(scores).clip(max=20))
    reached = ends @ seeds
    return reached / reached.max(0)


def carry(scores: np.ndarray, sample: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Scores for any vectors from those of a sample: its members' own, else their neighbours'."""
    blocks = []
    for block in np.array_split(vectors, 1 + len(vectors) // len(sample)):
        near = links(likeness := block @ sample.T)
        is_member = likeness.max(1, keepdims=True) > 1 - 1e-5
        around = near @ scores / near.sum(1, keepdims=True)
        blocks.append(np.where(is_member, scores[likeness.argmax(1)], around))
    return np.concatenate(blocks)
