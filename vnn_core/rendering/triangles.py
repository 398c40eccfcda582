"""A mesh's triangles laid out for drawing, and their projection through a camera."""

import numpy as np

from vnn_core.rendering.lanes import LANES, inlined, kernel

BLOCK = 12 * LANES  # Floats in a block: three corners and a normal, for eight triangles.


@kernel
def pack_triangles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(blocks, 4, 3, LANES) corners and unit normals. The last triangle fills the last block."""
    packed = np.empty(((len(faces) + LANES - 1) // LANES, 4, 3, LANES), np.float32)
    for slot in range(len(packed) * LANES):
        face, block, lane = min(slot, len(faces) - 1), slot // LANES, slot % LANES
        for corner in range(3):
            for axis in range(3):
                packed[block, corner, axis, lane] = vertices[faces[face, corner], axis]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = np.float64(vertices[a, 0]), np.float64(vertices[a, 1]), np.float64(vertices[a, 2])
        ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
        vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
        normal = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = 1 / max(np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2), 1e-150)
        for axis in range(3):
            packed[block, 3, axis, lane] = normal[axis] * scale
    return packed


@kernel
def without_most_doubles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Many exporters write each face twice. A double that slips through costs only time."""
    bits = vertices.view(np.uint32)
    digests = np.empty(len(vertices), np.uint64)
    for vertex in range(len(vertices)):
        digest = np.uint64(1)
        for axis in range(3):
            digest = stirred(digest, bits[vertex, axis])
        digests[vertex] = digest
    recent = np.zeros(1 << 15, np.uint64)
    kept, count = np.empty((len(faces), 3), np.int32), 0
    for face in range(len(faces)):
        digest = digests[faces[face, 0]] + digests[faces[face, 1]] + digests[faces[face, 2]]
        slot = digest >> np.uint64(64 - 15)
        for corner in range(3):
            kept[count, corner] = faces[face, corner]
        count += recent[slot] != digest
        recent[slot] = digest
    return kept[:count]


@inlined
def stirred(digest: np.uint64, word: np.uint32) -> np.uint64:
    digest = (digest ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
    return digest ^ digest >> np.uint64(32)
