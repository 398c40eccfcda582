"""How far each facet of a mesh may lie from the curved surface that it stands for."""

import numpy as np

from vnn_core.geometry.topology import regions

# Faces that meet at an angle between these are taken for facets of one curved surface.
LEAST_BEND, MOST_BEND = 5e-4, np.radians(40)
FLAT_BESIDE = 4  # a plane this many times as large as its neighbours is a flat between fillets
MARGIN, MOST_SAG = 1.5, 0.025


def sags_of(
    faces: np.ndarray, beyond: np.ndarray, normals: np.ndarray, areas: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """Zero on flat faces. `beyond` and `sides` give each edge's other face and its length."""
    angles = np.arccos(np.abs(np.einsum("fi,fki->fk", normals, normals[beyond])).clip(max=1))
    planes = regions(np.where(angles <= LEAST_BEND, beyond, -1))
    angles *= (angles > LEAST_BEND) & (angles < MOST_BEND) & (beyond >= 0)
    sizes = np.bincount(planes, areas)[planes]
    is_alone = np.bincount(planes)[planes] == 1
    is_like = is_alone[:, None] | (sizes[:, None] < FLAT_BESIDE * sizes[beyond])
    is_curved = np.bincount(planes, (angles * is_like).any(1))[planes] > 0
    # An arc stands off its chord by an eighth of the chord times its angle.
    widths = 2 * np.minimum(areas[:, None], FLAT_BESIDE * areas[beyond]) / sides.clip(1e-30)
    sags = (widths * angles).sum(1) * is_curved / 8
    # One facet of an uneven mesh says little, so each takes the most of those that it touches.
    # So does a plane that is no larger than they are: a tight fillet may be bent at any angle.
    is_curved |= sizes <= _most_around(faces, sizes * is_curved)
    return (MARGIN * _most_around(faces, sags) * is_curved).clip(max=MOST_SAG)


def _most_around(faces: np.ndarray, values: np.ndarray) -> np.ndarray:
    at_vertices = np.zeros(faces.max() + 1)
    np.maximum.at(at_vertices, faces.ravel(), values.repeat(3))
    return at_vertices[faces].max(1)
