import numpy as np
import trimesh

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
