"""What a model estimates once from a sample of features, and the general descriptor."""

import numpy as np

Arrays = dict[str, np.ndarray]

GENERAL_SIZE = 768
PRIOR_SHAPES = 2  # Keeps a catalog of one shape from being centred on itself, and so on zero.


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def narrowing(size: int, limit: int) -> np.ndarray:
    """A fixed (size, limit) random projection, which roughly keeps dot products."""
    # Unlike `Generator`, `RandomState` promises the same numbers in every numpy release.
    return unit(np.random.RandomState(0).standard_normal((size, limit)))


def fit_general(features: np.ndarray) -> Arrays:
    """From a sample (N, V, D), a centre and a map that damps what changes with the viewpoint."""
    features = features.astype(np.float32)
    count, _, size = features.shape
    basis = np.eye(size, dtype="f4")
    if size > GENERAL_SIZE:
        basis = _widest((features - features.mean((0, 1))).reshape(-1, size), GENERAL_SIZE)
    changes = (features - features.mean(1, keepdims=True)).reshape(-1, size) @ basis
    variances, axes = _eigen(changes.T @ changes / len(changes))
    gains = (variances.clip(0) + variances.mean() + 1e-9) ** -0.5
    return {
        "centre": features.mean((0, 1)) * np.float32(count / (count + PRIOR_SHAPES)),
        "projection": np.ascontiguousarray(basis @ (axes * gains)),
    }


def _widest(rows: np.ndarray, count: int) -> np.ndarray:
    """(D, count): the rows' main axes and, if they are too few, a fair share of all the others."""
    noise = narrowing(rows.shape[1], count)
    if len(rows) < count:
        return np.linalg.qr(np.hstack([rows.T, noise[:, len(rows) :]]))[0]
    spread = rows.T @ rows
    spread += (1e-3 * spread.diagonal().mean() + 1e-9) * noise @ noise.T  # they may be copies
    return _eigen(spread)[1][:, -count:]


def general_vectors(statistics: Arrays, features: np.ndarray) -> np.ndarray:
    return unit((features.mean(1) - statistics["centre"]) @ statistics["projection"])


def principal_axes(views: np.ndarray, count: int) -> np.ndarray:
    """A (D, count) projection of centred rows on their main axes, to a mean variance of 1."""
    if len(views) < views.shape[1]:  # then they have no other axes than these
        _, lengths, rows = np.linalg.svd(views, full_matrices=False)
        variances, axes = lengths**2 / len(views), rows.T
    else:
        variances, axes = (found[..., ::-1] for found in _eigen(views.T @ views / len(views)))
    axes = np.pad(axes[:, :count], ((0, 0), (0, max(0, count - axes.shape[1]))))
    return axes / np.sqrt(variances[:count].sum() / count + 1e-9)


def _eigen(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and vectors, rising. NumPy would work in float64, and take twice as long."""
    from scipy.linalg import eigh

    return eigh(symmetric, driver="evd")
