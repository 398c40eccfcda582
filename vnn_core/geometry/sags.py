"""How far each facet of a mesh may lie from the curved surface that it stands for."""

import numpy as np

from vnn_core.geometry.topology import regions
from vnn_core.kernels import compiled

# Faces that meet at an angle between these are taken for facets of one curved surface.
LEAST_BEND, MOST_BEND = 5e-4, np.radians(40)
FLAT_BESIDE = 4  # a plane this many times as large as its neighbours is a flat between fillets
MARGIN, MOST_SAG = 1.5, 0.025


@compiled()
def bends_of(normals: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(F, 3): the angle to the face beyond each edge; `MOST_BEND` at a sharp or a free one."""
    bends = np.full(beyond.shape, MOST_BEND)
    for face in range(len(beyond)):
        for edge in range(3):
            other, cosine = beyond[face, edge], 0.0
            for axis in range(3):
                cosine += normals[face, axis] * normals[other, axis]
            if other >= 0 and abs(cosine) > np.cos(MOST_BEND):
                is_flat = abs(cosine) > np.cos(LEAST_BEND)
                bends[face, edge] = 0 if is_flat else np.arccos(abs(cosine))
    return bends


def sags_of(
    faces: np.ndarray, beyond: np.ndarray, bends: np.ndarray, areas: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """Zero on flat faces. `beyond` and `sides` give each edge's other face and its length."""
    planes = regions(np.where(bends == 0, beyond, -1))
    sizes = np.bincount(planes, areas)[planes]
    sags, is_bent = _own_sags(beyond, bends, areas, sides, sizes)
    is_curved = np.bincount(planes, is_bent)[planes] > 0
    sags *= is_curved
    # One facet of an uneven mesh says little, so each takes the most of those that it touches.
    # So does a plane that is no larger than they are: a tight fillet may be bent at any angle.
    is_curved |= sizes <= _most_around(faces, sizes * is_curved)
    return (MARGIN * _most_around(faces, sags) * is_curved).clip(max=MOST_SAG)


@compiled(error_model="numpy")
def _own_sags(
    beyond: np.ndarray, bends: np.ndarray, areas: np.ndarray, sides: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """And whether a face is bent towards a plane of like size. `sizes` are the planes' areas."""
    sags, is_bent = np.zeros(len(areas)), np.zeros(len(areas), np.bool_)
    for face in range(len(areas)):
        for edge in range(3):
            if 0 < bends[face, edge] < MOST_BEND:
                other = beyond[face, edge]
                width = 2 * min(areas[face], FLAT_BESIDE * areas[other]) / sides[face, edge]
                sags[face] += width * bends[face, edge] / 8  # as an arc stands off its chord
                is_alone = sizes[face] == areas[face]
                is_bent[face] |= is_alone or sizes[face] < FLAT_BESIDE * sizes[other]
    return sags, is_bent


@compiled()
def _most_around(faces: np.ndarray, values: np.ndarray) -> np.ndarray:
    at_vertices, most = np.zeros(3 * len(faces)), np.zeros(len(faces))
    for face in range(len(faces)):
        for vertex in faces[face]:
            at_vertices[vertex] = max(at_vertices[vertex], values[face])
    for face in range(len(faces)):
        for vertex in faces[face]:
            most[face] = max(most[face], at_vertices[vertex])
    return most
