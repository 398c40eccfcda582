"""Where the cameras stand, and how a mesh is turned upright for them."""

from functools import cache

import numpy as np

from vnn_core.axes import Axis
from vnn_core.rendering.recipe import RIGS, Camera, Rig

DISTANCE = 10.0  # From a camera to the mesh's centre, in radii: MATLAB's five box diagonals.
GROUP_STEPS = np.array([0.754878, 0.569840])  # Their multiples cover a square evenly.

# Proper rotations that take each axis to +Z. The front of a Y-up model ends up in the first view.
TO_Z_UP: dict[Axis, list[list[int]]] = {
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "x": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-x": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
}


Pose = Axis | np.ndarray  # the axis that is up, or any rotation (3, 3) that stands the mesh up


def to_z_up(points: np.ndarray, pose: Pose) -> np.ndarray:
    return points @ np.array(TO_Z_UP[pose] if isinstance(pose, str) else pose, np.float32).T


@cache
def camera_frames(rig: Rig, group: int = 0) -> np.ndarray:
    """(V, 3, 3): each camera's right, up and backward directions, as rows.

    Each further `group` moves all cameras by up to 15 degrees round, and 10 up or down.
    """
    turn, lift = ((0.5 + group * GROUP_STEPS) % 1 - 0.5) * [30, 20]
    cameras = [
        c._replace(azimuth=c.azimuth + turn, elevation=c.elevation + lift) for c in RIGS[rig]
    ]
    # Rounding clears the noise in cos 90°, so that cameras a quarter turn apart agree exactly.
    return np.round([_frame(camera) for camera in cameras], 12).astype(np.float32)


def _frame(camera: Camera) -> np.ndarray:
    sin_az, sin_el, sin_roll = np.sin(np.radians(camera[:3]))
    cos_az, cos_el, cos_roll = np.cos(np.radians(camera[:3]))
    backward = np.array([sin_az * cos_el, -cos_az * cos_el, sin_el])
    right = np.array([cos_az, sin_az, 0])
    up = np.cross(backward, right)
    frame = [cos_roll * right + sin_roll * up, cos_roll * up - sin_roll * right, backward]
    return np.array(frame) @ TO_Z_UP[camera.up]
