"""A mesh's triangles laid out for drawing."""

import numpy as np

from vnn_core.kernels import inlined, kernel
from vnn_core.kernels.points import corners_of, normal_of
from vnn_core.rendering.lanes import LANES

BLOCK = 12 * LANES  # Floats in a block: three corners and a normal, for eight triangles.
RECENT_BITS = 15


def pack_triangles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(blocks, 4, 3, LANES) corners and unit normals. The last triangle fills the last block."""
    packed = np.empty(((len(faces) + LANES - 1) // LANES, 4, 3, LANES), np.float32)
    _pack(vertices, faces, packed)
    return packed


@kernel
def _pack(vertices: np.ndarray, faces: np.ndarray, packed: np.ndarray) -> None:
    for slot in range(len(packed) * LANES):
        face, block, lane = min(slot, len(faces) - 1), slot // LANES, slot % LANES
        corners = corners_of(vertices, faces, face)
        normal, length = normal_of(corners)
        scale = 1 / max(length, 1e-150)
        for axis in range(3):
            for corner in range(3):
                packed[block, corner, axis, lane] = corners[corner][axis]
            packed[block, 3, axis, lane] = normal[axis] * scale


def without_most_doubles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Many exporters write each face twice. A double that slips through costs only time."""
    digests, recent = np.empty(len(vertices), np.uint64), np.zeros(1 << RECENT_BITS, np.uint64)
    kept = np.empty((len(faces), 3), np.int32)
    return kept[: _keep_unseen(vertices.view(np.uint32), faces, digests, recent, kept)]


@kernel
def _keep_unseen(
    bits: np.ndarray, faces: np.ndarray, digests: np.ndarray, recent: np.ndarray, kept: np.ndarray
) -> int:
    for vertex in range(len(bits)):
        digest = np.uint64(1)
        for axis in range(3):
            digest = stirred(digest, bits[vertex, axis])
        digests[vertex] = digest
    count = 0
    for face in range(len(faces)):
        digest = digests[faces[face, 0]] + digests[faces[face, 1]] + digests[faces[face, 2]]
        slot = digest >> np.uint64(64 - RECENT_BITS)
        for corner in range(3):
            kept[count, corner] = faces[face, corner]
        count += recent[slot] != digest
        recent[slot] = digest
    return count


@inlined
def stirred(digest: np.uint64, word: np.uint32) -> np.uint64:
    digest = (digest ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
    return digest ^ digest >> np.uint64(32)
