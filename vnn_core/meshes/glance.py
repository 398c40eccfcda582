"""A look at a sample of a mesh's triangles, which spares most meshes the search for bodies.

Each answer errs towards yes, and is looser than the rule in `surroundings` that it stands for.
"""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import kernel, loose_kernel, on_stack
from vnn_core.meshes.mesh import Mesh

_SAMPLE = 2048
_SLICES = 128
_MAX_SHELL_FACES = 100_000  # a dome is coarse
_new_boxes, _new_point = on_stack(np.float64, 3, 3), on_stack(np.float64, 3)


class Glance(NamedTuple):
    is_scattered: bool  # it may have specks
    may_be_surrounded: bool  # by those, or by scenery
    may_be_plate: bool


def glance(mesh: Mesh) -> Glance:
    step = len(mesh.faces) // _SAMPLE + 1
    half = np.array(mesh.dimensions) * (mesh.vertices.max() / max(mesh.dimensions))  # it is centred
    scale = (0.5 / np.maximum(half, 1e-30)).astype(np.float32)
    gaps = _gaps(mesh.vertices, mesh.faces[::step].copy(), scale)
    if step > 1 and gaps.any():  # the sample may have missed a few long triangles
        gaps = _gaps(mesh.vertices, mesh.faces, scale)
    is_scattered = (gaps * half).max() > 0.25 * half.max()
    may_be_surrounded = is_scattered or _may_stand_in_scenery(
        mesh.vertices, mesh.faces, scale, step
    )
    return Glance(bool(is_scattered), bool(may_be_surrounded), bool(gaps[0] or gaps[1]))


def _gaps(vertices: np.ndarray, faces: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The widest stretch of each axis that no face reaches, as a share of the box's side."""
    gaps = np.zeros(3)
    _find_gaps(vertices, faces, scale, np.zeros((3, _SLICES + 1), np.int32), gaps)
    return gaps


@loose_kernel
def _find_gaps(
    vertices: np.ndarray, faces: np.ndarray, scale: np.ndarray, reach: np.ndarray, gaps: np.ndarray
) -> None:
    """`reach` is how far the faces that start in each slice go."""
    middle = np.float32(_SLICES / 2)
    for face in range(len(faces)):
        for axis in range(3):
            a, b = vertices[faces[face, 0], axis], vertices[faces[face, 1], axis]
            c, factor = vertices[faces[face, 2], axis], scale[axis] * np.float32(_SLICES)
            first = min(max(int(min(a, b, c) * factor + middle), 0), _SLICES)
            reach[axis, first] = max(reach[axis, first], int(max(a, b, c) * factor + middle) + 1)
    for axis in range(3):
        end = 0
        for at in range(_SLICES + 1):
            if reach[axis, at] or at == _SLICES:
                gaps[axis] = max(gaps[axis], (at - end) / _SLICES if scale[axis] < 1e20 else 0)
                end = max(end, reach[axis, at])


@kernel
def _may_stand_in_scenery(
    vertices: np.ndarray, faces: np.ndarray, scale: np.ndarray, step: int
) -> bool:
    """Whether all that is above the bottom is narrower, or all that is off the walls is small."""
    above_y, above_z, inner = 0, 1, 2
    low, high, point = _new_boxes(), _new_boxes(), _new_point()
    for region in range(3):
        for axis in range(3):
            low[region, axis], high[region, axis] = 1, -1
    outer_count, has_content = 0, False
    for face in range(0, len(faces), step):
        for axis in range(3):
            point[axis] = vertices[faces[face, 0], axis] * scale[axis]
        x, y, z = point[0], point[1], point[2]
        is_inner = x * x + y * y + z * z < 0.35**2
        outer_count += step * (not is_inner)
        has_content |= is_inner or (abs(x) < 0.28 and max(y, z) < 0.28 and max(y, z) > -0.28)
        for region in range(3):
            if (y > -0.2, z > -0.2, is_inner)[region]:
                for axis in range(3):
                    low[region, axis] = min(low[region, axis], point[axis])
                    high[region, axis] = max(high[region, axis], point[axis])
    sides = high
    for region in range(3):
        for axis in range(3):
            sides[region, axis] -= low[region, axis]
    widest_inner = max(max(sides[inner, 0], sides[inner, 1]), sides[inner, 2])
    return (
        max(sides[above_y, 0], sides[above_y, 2]) < 0.88
        or max(sides[above_z, 0], sides[above_z, 1]) < 0.88
        or (has_content and widest_inner < 0.5 and outer_count <= _MAX_SHELL_FACES)
    )
