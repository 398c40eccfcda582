"""What a model estimates once from a sample of features, and the general descriptor."""

import numpy as np

Arrays = dict[str, np.ndarray]

PRIOR_SHAPES = 2


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def fit_general(features: np.ndarray) -> Arrays:
    """The statistics of a sample (N, V, D)."""
    views = features.reshape(-1, features.shape[-1]).astype(np.float32)
    trust = len(features) / (len(features) + PRIOR_SHAPES)
    variance = views.var(0)
    variance = trust * variance + (1 - trust) * variance.mean() + 1e-6
    return {"centre": trust * views.mean(0), "scale": variance**-0.5}


def general_vectors(statistics: Arrays, features: np.ndarray) -> np.ndarray:
    return unit((features.mean(1) - statistics["centre"]) * statistics["scale"])


def principal_axes(views: np.ndarray, count: int) -> np.ndarray:
    """A (D, count) projection of centred rows on their main axes, half whitened."""
    variances, axes = np.linalg.eigh(views.T @ views / len(views))
    variances, axes = variances[::-1][:count].clip(0), axes[:, ::-1][:, :count]
    gains = (variances + 0.01 * variances.mean() + 1e-9) ** -0.25
    return axes * gains / np.sqrt(np.mean(variances * gains**2) + 1e-9)
