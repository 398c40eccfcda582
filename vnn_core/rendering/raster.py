"""A two-sided z-buffer rasteriser.

A sample holds one int32: nearness above, grey in the low byte. Drawing is then a `max`, so the
order of faces cannot matter. Samples sit at whole coordinates.
"""

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")

DISTANCE = 10.0  # From camera to centre, in mesh radii: MATLAB's five box diagonals.
AMBIENT, DIFFUSE = 0.3, 0.6
EMPTY = 255  # Infinitely far, and white.
SURFACE = 1 << 30  # Every point of a mesh has a key above this.
NEARNESS_MIDDLE, NEARNESS_PER_RADIUS = 3 << 21, 1.5e6
OVERLAP = 1e-6  # Spans grow by this many samples, so rounding opens no crack.


@kernel
def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(3, F) unit normals."""
    normals = np.empty((3, len(faces)), np.float32)
    for f in range(len(faces)):
        a, b, c = faces[f]
        x, y, z = np.float64(vertices[0, a]), np.float64(vertices[1, a]), np.float64(vertices[2, a])
        ux, uy, uz = vertices[0, b] - x, vertices[1, b] - y, vertices[2, b] - z
        vx, vy, vz = vertices[0, c] - x, vertices[1, c] - y, vertices[2, c] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = 1 / max(np.sqrt(nx * nx + ny * ny + nz * nz), 1e-150)
        normals[0, f], normals[1, f], normals[2, f] = nx * scale, ny * scale, nz * scale
    return normals


@kernel
def shade(normals: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Each face's grey level."""
    greys = np.empty(normals.shape[1], np.uint8)
    x, y, z = light
    for f in range(len(greys)):
        facing = abs(normals[0, f] * x + normals[1, f] * y + normals[2, f] * z)
        greys[f] = np.int32(np.float32(255 * AMBIENT + 0.5) + np.float32(255 * DIFFUSE) * facing)
    return greys


@kernel
def project(vertices: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """(3, V): rightward and downward position in the plane of the centre, and nearness."""
    points = np.empty_like(vertices)
    (rx, ry, rz), (ux, uy, uz), (bx, by, bz) = frame[0], frame[1], frame[2]
    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        near = x * bx + y * by + z * bz
        zoom = np.float32(DISTANCE) / (np.float32(DISTANCE) - near)
        points[0, i] = (x * rx + y * ry + z * rz) * zoom
        points[1, i] = -(x * ux + y * uy + z * uz) * zoom
        points[2, i] = near * zoom  # Linear across the image, unlike depth.
    return points


@kernel
def draw(
    points: np.ndarray,
    faces: np.ndarray,
    greys: np.ndarray,
    scale: tuple[float, float],
    offset: tuple[float, float],
    setback: int,
    canvas: np.ndarray,
) -> None:
    """Draw faces at `points * scale + offset`, which must lie within the canvas.

    A face thinner than a sample is also traced as a line, whose keys are `setback` lower.
    """
    width = canvas.shape[1]
    keys = canvas.reshape(-1)
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        ax, ay = points[0, i] * scale[0] + offset[0], points[1, i] * scale[1] + offset[1]
        bx, by = points[0, j] * scale[0] + offset[0], points[1, j] * scale[1] + offset[1]
        cx, cy = points[0, k] * scale[0] + offset[0], points[1, k] * scale[1] + offset[1]
        az = points[2, i] * NEARNESS_PER_RADIUS + NEARNESS_MIDDLE
        bz = points[2, j] * NEARNESS_PER_RADIUS + NEARNESS_MIDDLE
        cz = points[2, k] * NEARNESS_PER_RADIUS + NEARNESS_MIDDLE
        wide, tall = max(ax, bx, cx) - min(ax, bx, cx), max(ay, by, cy) - min(ay, by, cy)
        thin = abs((bx - ax) * (cy - ay) - (cx - ax) * (by - ay)) <= max(wide, tall)
        across, along = 1, width
        if thin and wide > tall:
            ax, ay, bx, by, cx, cy, across, along = ay, ax, by, bx, cy, cx, width, 1
        a, b, c = (ay, ax, az), (by, bx, bz), (cy, cx, cz)
        if a > b:
            a, b = b, a
        if b > c:
            b, c = c, b
        if a > b:
            a, b = b, a
        (ay, ax, az), (by, bx, bz), (cy, cx, cz) = a, b, c
        grey = greys[f]
        first, last = int(np.ceil(ay)), int(cy)
        if first > last or ay == cy:
            at = int(ay + 0.5) * along + int(ax + 0.5) * across
            keys[at] = max(keys[at], (int(az) << 8 | grey) - setback)
            continue
        slope, z_slope = (cx - ax) / (cy - ay), (cz - az) / (cy - ay)
        bulge = bx - ax - slope * (by - ay)
        z_step = (bz - az - z_slope * (by - ay)) / bulge if abs(bulge) > 1e-3 else 0.0
        rise, fall = 1 / max(by - ay, 1e-30), 1 / max(cy - by, 1e-30)
        step = np.int32(int(z_step) << 8)
        for y in range(first, last + 1):
            x, z = ax + slope * (y - ay), az + z_slope * (y - ay)
            other = x + bulge * (1 - max((by - y) * rise, (y - by) * fall))
            start, stop = int(np.ceil(min(x, other) - OVERLAP)), int(max(x, other) + OVERLAP) + 1
            if start < stop:
                key = np.int32(int(z + z_step * (start - x)) << 8 | grey)
                at = y * along + start * across
                for n in range(1 if thin else stop - start):
                    keys[np.uint64(at + n)] = max(keys[np.uint64(at + n)], np.int32(key + n * step))
            elif thin:
                at = y * along + int(x + 0.5) * across
                keys[at] = max(keys[at], (int(z) << 8 | grey) - setback)


@kernel
def resolve(canvas: np.ndarray, view: np.ndarray) -> None:
    """Average each 2 x 2 block of samples into a pixel."""
    for y in range(view.shape[0]):
        upper, lower = canvas[2 * y], canvas[2 * y + 1]
        for x in range(view.shape[1]):
            left = (upper[2 * x] & 255) + (lower[2 * x] & 255)
            right = (upper[2 * x + 1] & 255) + (lower[2 * x + 1] & 255)
            view[y, x] = (left + right + 2) >> 2
