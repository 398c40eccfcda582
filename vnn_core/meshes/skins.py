"""Puts a rigged mesh in the pose that its joints have in the file."""

import numpy as np

from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import Node, Piece


def skinned(
    vertices: np.ndarray,
    held: np.ndarray,
    joints: np.ndarray,
    weights: np.ndarray,
    matrices: np.ndarray,
    loose: np.ndarray,
) -> np.ndarray:
    """Vertex `held[i]` follows `matrices[joints[i]]` by `weights[i]`. The others follow `loose`."""
    used = weights != 0
    held, weights = checked_indices(held[used], len(vertices)), weights[used].astype(float)
    joints = checked_indices(joints[used], len(matrices))
    total = np.bincount(held, weights, len(vertices))
    moved = vertices @ loose[:3, :3].T + loose[:3, 3]
    points, follows = vertices[held], total != 0
    for axis in range(3):
        rows = matrices[:, axis][joints]
        pulls = weights * (np.einsum("vi,vi->v", rows[:, :3], points) + rows[:, 3])
        moved[follows, axis] = np.bincount(held, pulls, len(vertices))[follows] / total[follows]
    return moved


def in_world(pieces: list[Piece], parent_to_world: np.ndarray) -> Node:
    """A child for pieces that their joints have placed, whatever the place of its parent."""
    return Node(pieces=pieces, matrix=np.linalg.pinv(parent_to_world))
