"""Small summaries of a surface that no rotation, mirror or scale changes."""

import numpy as np

from vnn_core.geometry.integrals import Integrals
from vnn_core.geometry.records import LEAST_PLAY, MOST_PLAY
from vnn_core.geometry.surface import Surface

SKETCH_SIZE = 128
THINNEST = 0.01  # spreads count by their ratio down to this, so that thin parts are told apart


def moments(integrals: Integrals) -> np.ndarray:
    """Sixteen numbers that do not depend on the triangulation either."""
    powers = integrals.powers / integrals.area
    parts = [
        np.log(spreads(integrals.covariance) + THINNEST) / 2,
        np.linalg.svd(powers[0, 1:, 1:, 1:].reshape(3, 9), compute_uv=False),
        spreads(powers[1:, 1:, 1:, 1:].reshape(9, 9))[-6:],
        np.linalg.eigvalsh(integrals.facing / integrals.area),
        np.log([integrals.area]) / 2,
    ]
    return np.concatenate(parts, dtype=np.float32)


def play(surface: Surface) -> float:
    """How far another tessellation might move the moments.

    None is given to a blurred surface, whose moments are all that can show a small difference.
    """
    if surface.blur:
        return 0.0
    sag = np.sqrt(np.square(surface.sags) @ surface.shares)
    width = spreads(surface.integrals.covariance)[1] + THINNEST
    return min(LEAST_PLAY + float(sag / width) / 2, MOST_PLAY)


def sketch(surface: Surface) -> np.ndarray:
    """The smallest hashes of the triangles' proportions. A simplified copy keeps some of them."""
    hashes = surface.codes * np.uint32(0x9E3779B1)
    hashes ^= hashes >> 15
    hashes = np.sort(hashes * np.uint32(0x85EBCA6B))
    return hashes[np.r_[True, hashes[1:] != hashes[:-1]]][:SKETCH_SIZE]


def spreads(second_moments: np.ndarray) -> np.ndarray:
    """Along the principal axes, smallest first."""
    return np.sqrt(np.linalg.eigvalsh(second_moments).clip(0))
