"""How far each facet of a mesh may lie from the curved surface that it stands for."""

import numpy as np

from vnn_core.geometry.topology import regions
from vnn_core.kernels import kernel
from vnn_core.kernels.points import dot, point_at

# Faces that meet at an angle between these are taken for facets of one curved surface.
LEAST_BEND, MOST_BEND = 5e-4, np.radians(40)
FLAT_BESIDE = 4  # a plane this many times as large as its neighbours is a flat between fillets
MARGIN, MOST_SAG = 1.5, 0.025


def bends_of(normals: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(F, 3): the angle to the face beyond each edge; `MOST_BEND` at a sharp or a free one."""
    cosines = np.empty(beyond.shape)
    _cosines(normals, beyond, cosines)
    return np.minimum(np.arccos(cosines.clip(max=1)), MOST_BEND) * (cosines <= np.cos(LEAST_BEND))


@kernel
def _cosines(normals: np.ndarray, beyond: np.ndarray, cosines: np.ndarray) -> None:
    for face in range(len(beyond)):
        for edge in range(3):
            other = np.int64(beyond[face, edge])
            cosine = dot(point_at(normals, face), point_at(normals, max(other, 0)))
            cosines[face, edge] = abs(cosine) * (other >= 0)


def sags_of(
    faces: np.ndarray, beyond: np.ndarray, bends: np.ndarray, areas: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """Zero on flat faces. `beyond` and `sides` give each edge's other face and its length."""
    planes = regions(np.where(bends == 0, beyond, -1))
    sizes = np.bincount(planes, areas)[planes]
    sags, is_bent = np.zeros(len(areas)), np.zeros(len(areas), np.bool_)
    _own_sags(beyond, bends, areas, sides, sizes, sags, is_bent)
    is_curved = np.bincount(planes, is_bent)[planes] > 0
    sags *= is_curved
    # One facet of an uneven mesh says little, so each takes the most of those that it touches.
    # So does a plane that is no larger than they are: a tight fillet may be bent at any angle.
    is_curved |= sizes <= _most_around(faces, sizes * is_curved)
    return (MARGIN * _most_around(faces, sags) * is_curved).clip(max=MOST_SAG)


@kernel
def _own_sags(
    beyond: np.ndarray,
    bends: np.ndarray,
    areas: np.ndarray,
    sides: np.ndarray,
    sizes: np.ndarray,
    sags: np.ndarray,
    is_bent: np.ndarray,
) -> None:
    """And whether a face is bent towards a plane of like size. `sizes` are the planes' areas."""
    for face in range(len(areas)):
        for edge in range(3):
            if 0 < bends[face, edge] < MOST_BEND:
                other = beyond[face, edge]
                width = 2 * min(areas[face], FLAT_BESIDE * areas[other]) / sides[face, edge]
                sags[face] += width * bends[face, edge] / 8  # as an arc stands off its chord
                is_alone = sizes[face] == areas[face]
                is_bent[face] |= is_alone or sizes[face] < FLAT_BESIDE * sizes[other]


def _most_around(faces: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each face, the largest value among those that share a vertex with it."""
    most = np.zeros(len(faces))
    _spread(faces.view(np.uint32), values, np.zeros(faces.max() + 1), most)
    return most


@kernel
def _spread(faces: np.ndarray, values: np.ndarray, at_vertex: np.ndarray, most: np.ndarray) -> None:
    for face in range(len(faces)):
        for corner in range(3):
            at_vertex[faces[face, corner]] = max(at_vertex[faces[face, corner]], values[face])
    for face in range(len(faces)):
        for corner in range(3):
            most[face] = max(most[face], at_vertex[faces[face, corner]])
