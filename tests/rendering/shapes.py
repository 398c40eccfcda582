from dataclasses import replace
from hashlib import sha256

import numpy as np
import trimesh

from vnn_core.meshes.appearance import Appearance, Picture
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.rendering.cameras import TO_Z_UP
from vnn_core.synthetic import make_shape


def synthetic(label, seed=0):
    return checked_mesh(*make_shape(label, np.random.default_rng(seed)))


def joined(*parts):
    whole = trimesh.util.concatenate(parts)
    return checked_mesh(whole.vertices, whole.faces)


def box(size, centre=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(centre)


def soup(seed, count=300):
    """Triangles of every size and thinness, half of them snapped to a grid so that corners tie."""
    rng = np.random.default_rng(seed)
    spreads = 10 ** rng.uniform(-4, 0, (count, 3, 1))
    corners = rng.uniform(-1, 1, (count, 1, 3)) + spreads * rng.normal(size=(count, 3, 3))
    corners[::2] = np.round(corners[::2] * 8) / 8
    return checked_mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def turned(mesh, old_up, new_up):
    rotation = np.array(TO_Z_UP[old_up]).T @ np.array(TO_Z_UP[new_up])
    return checked_mesh(mesh.vertices @ rotation, mesh.faces)


def picture(pixels, cutoff=None, wrap="repeat"):
    """From RGB or RGBA rows, the top one first."""
    pixels = np.uint8(pixels)
    pixels = np.pad(pixels, [(0, 0), (0, 0), (0, 4 - pixels.shape[2])], constant_values=255)
    digest = sha256(f"{pixels.shape}{cutoff}{wrap}".encode() + pixels.tobytes()).hexdigest()
    return Picture(digest, cutoff, (wrap, wrap), lambda: pixels)


def painted(mesh, colours=255, uv=0, pictures=(), picture_of=None):
    count = len(mesh.faces)
    appearance = Appearance(
        np.broadcast_to(np.uint8(colours), (count, 3, 3)),
        np.broadcast_to(np.float32(uv), (count, 3, 2)),
        np.broadcast_to(np.int32(len(pictures) - 1 if picture_of is None else picture_of), count),
        tuple(pictures),
    )
    return replace(mesh, paint=lambda: appearance)


def wall(cuts=1):
    """A square in the plane y = 0 that faces the first camera, in 2 cuts² triangles."""
    x, z = np.meshgrid(*[np.linspace(-1, 1, cuts + 1)] * 2)
    first = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    faces = first + np.array([0, 1, cuts + 2, 0, cuts + 2, cuts + 1])
    return checked_mesh(np.c_[x.ravel(), 0 * x.ravel(), z.ravel()], faces.reshape(-1, 3))


def papered(texture, low=0, high=1, cuts=1):
    """A wall whose uv runs from `low` at its bottom left to `high` at its top right."""
    mesh = wall(cuts)
    share = mesh.vertices[mesh.faces][..., ::2] / mesh.vertices.max() / 2 + 0.5
    return painted(mesh, uv=low + share * np.subtract(high, low), pictures=[texture])
