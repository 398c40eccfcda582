"""Pictures of meshes that share no camera, light or shading with the stored views."""

import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from vnn_core.meshes.reading import read_mesh

SIZE, DISTANCE, FIELD = 320, 3.2, 40  # pixels, radii, degrees


def pictures_apart(paths: list[Path], rng: np.random.Generator) -> list[bytes]:
    """In a process of their own: EGL can crash one that has loaded the models."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_all_pictures, paths, rng).result()


def _all_pictures(paths: list[Path], rng: np.random.Generator) -> list[bytes]:
    return list(pictures(paths, rng))


def pictures(paths: Iterable[Path], rng: np.random.Generator) -> Iterator[bytes]:
    """A PNG of each Z-up mesh: 15 degrees off the ring, 10 to 45 up, and lit from one side."""
    os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    import pyrender

    renderer = pyrender.OffscreenRenderer(SIZE, SIZE)
    paint = pyrender.MetallicRoughnessMaterial(baseColorFactor=[0.6, 0.6, 0.6, 1], metallicFactor=0)
    for path in paths:
        mesh = read_mesh(path.read_bytes(), path.name)
        corners = mesh.vertices[mesh.faces]
        corners = corners - (corners.min((0, 1)) + corners.max((0, 1))) / 2
        corners /= np.linalg.norm(corners, axis=2).max()
        corners = np.concatenate([corners, corners[:, ::-1]])  # both sides of every face
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20
        surface = pyrender.Primitive(corners.reshape(-1, 3), normals.repeat(3, 0), material=paint)

        azimuth, elevation = 15 + 30 * rng.integers(12), rng.uniform(10, 45)
        side, lift = rng.choice([-1, 1]) * rng.uniform(20, 50), rng.uniform(0, 30)
        scene = pyrender.Scene(bg_color=np.ones(4), ambient_light=np.full(3, 0.15))
        scene.add(pyrender.Mesh([surface]))
        scene.add(pyrender.PerspectiveCamera(np.radians(FIELD)), pose=_pose(azimuth, elevation))
        light = pyrender.DirectionalLight(intensity=3)
        scene.add(light, pose=_pose(azimuth + side, elevation + lift))
        file = io.BytesIO()
        Image.fromarray(renderer.render(scene)[0]).save(file, "PNG")
        yield file.getvalue()


def _pose(azimuth: float, elevation: float) -> np.ndarray:
    around, up = np.radians([azimuth, elevation])
    backward = np.array([np.sin(around) * np.cos(up), -np.cos(around) * np.cos(up), np.sin(up)])
    right = np.array([np.cos(around), np.sin(around), 0])
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(backward, right), backward, DISTANCE * backward])
    return pose
