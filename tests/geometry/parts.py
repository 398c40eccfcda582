"""Machined parts, and ways to alter a mesh."""

from dataclasses import replace

import fast_simplification
import numpy as np
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from vnn_core.geometry.matching import overlay
from vnn_core.geometry.packing import unpack
from vnn_core.geometry.probes import Probe, may_match, size_ratio, verdict_of
from vnn_core.geometry.simplification import simplified
from vnn_core.meshes.mesh import checked_mesh

RECTANGLE = np.array([[-50, -30], [50, -30], [50, 30], [-50, 30]], float)
SQUARE = RECTANGLE * [1, 5 / 3]


def circle(x, y, radius, sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def plate(holes, sides=24, outline=RECTANGLE, thickness=3.0, depth=None):
    """A watertight convex plate with holes (x, y, radius): through, or blind to `depth`."""
    rings = [circle(*hole, sides) for hole in holes]
    points = np.vstack([outline, *rings])
    ring_of = np.repeat(np.arange(len(rings) + 1), [len(outline), *map(len, rings)])
    flat = Delaunay(points).simplices
    in_hole = (ring_of[flat] == ring_of[flat[:, :1]]).all(1) & (ring_of[flat[:, 0]] > 0)
    count, lower = len(points), np.where(ring_of > 0, depth or thickness, thickness)
    vertices = np.vstack([np.c_[points, np.zeros(count)], np.c_[points, -lower]])
    faces = [flat[~in_hole]]
    if depth:
        faces += [flat[in_hole] + count, Delaunay(outline).simplices + count]
    else:
        faces.append(flat[~in_hole] + count)
    for ring in range(len(rings) + 1):
        a = np.flatnonzero(ring_of == ring)
        b = np.roll(a, 1)
        faces += [np.c_[a, b, b + count], np.c_[a, b + count, a + count]]
    return vertices, np.vstack(faces)


def solid(shape, at=0):
    return np.array(shape.vertices) + at, np.array(shape.faces)


def joined(*meshes):
    return solid(trimesh.util.concatenate([trimesh.Trimesh(*m, process=False) for m in meshes]))


def screw(length, sides=24, shank=2.5):
    profile = [
        [0, 0],
        [shank, 0],
        [shank, length],
        [4.25, length],
        [4.25, length + 5],
        [0, length + 5],
    ]
    return solid(trimesh.creation.revolve(profile, sections=sides))


def tube(width, wall, length, steps):
    """A square hollow section, each of whose round corners has `steps` facets."""
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, steps + 1)).ravel() * np.pi / 2
    arcs = np.c_[np.cos(angles), np.sin(angles)]
    centres = np.repeat([[1, 1], [-1, 1], [-1, -1], [1, -1]], steps + 1, axis=0) * (width / 2 - 15)
    rings = [(15, 0), (15, length), (15 - wall, length), (15 - wall, 0)]
    vertices = np.vstack([np.c_[centres + r * arcs, np.full(len(arcs), z)] for r, z in rings])
    a = np.arange(len(vertices)).reshape(4, -1)
    a, b, c, d = (
        np.roll(a, shift, (0, 1)).ravel() for shift in [(0, 0), (0, -1), (-1, -1), (-1, 0)]
    )
    return vertices, np.vstack([np.c_[a, b, c], np.c_[a, c, d]])


def turned(mesh, seed, scale=1.0):
    """Freely rotated, moved and scaled, with vertices and faces in another order."""
    (vertices, faces), rng = mesh, np.random.default_rng(seed)
    vertices = scale * (Rotation.from_quat(rng.normal(size=4)).apply(vertices) + rng.normal(size=3))
    order = rng.permutation(len(vertices))
    return vertices[order], rng.permutation(np.argsort(order)[faces])


def mirrored(mesh):
    return mesh[0] * [-1, 1, 1], mesh[1]


def refined(mesh):
    """The same surface with three faces for each, and no triangle of the old proportions."""
    vertices, faces = mesh
    centres = len(vertices) + np.arange(len(faces))
    fans = [np.c_[faces[:, i], faces[:, i - 1], centres] for i in range(3)]
    return np.vstack([vertices, [0.2, 0.3, 0.5] @ vertices[faces]]), np.vstack(fans)


def hills(side=24):
    """An open, curved sheet."""
    xy = np.random.default_rng(0).uniform(-1, 1, (side * side, 2)) * [1, 0.7]
    return np.c_[xy, 0.3 * np.sin(3 * xy[:, 0] + 1) * np.cos(4 * xy[:, 1] + 2)], Delaunay(
        xy
    ).simplices


def halved(mesh):
    return fast_simplification.simplify(np.asarray(mesh[0], float), mesh[1], 0.5)


def probe(mesh, unit=None):
    return Probe.of(replace(checked_mesh(*mesh), unit=unit))


def surface(mesh):
    return unpack(probe(mesh).packed)


def verdict(first, second, units=(None, None), simplified_too=False):
    """The second mesh as the first."""
    a, b = map(probe, (first, second), units)
    surfaces = unpack(a.packed), unpack(b.packed)
    found = overlay(*surfaces, float(size_ratio(a, b))) if may_match(a, b) else None
    match = found.match if found else simplified_too and simplified(*surfaces)
    return verdict_of(match, a, b) if match else None
