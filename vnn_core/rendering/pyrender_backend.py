"""Views through OpenGL, with the rasteriser's cameras, crop and shading."""

import ctypes
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.meshes.appearance import Appearance, Picture
from vnn_core.rendering import lighting, raster
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.framing import Framing
from vnn_core.rendering.textures import solid_texels

Shots = Iterable[tuple[np.ndarray, Framing]]

_gl_thread = ThreadPoolExecutor(1)  # A GL context belongs to the thread that made it.


def draw_with_pyrender(
    corners: np.ndarray, appearance: Appearance | None, shots: Shots, size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The RGB view and the depth (0 where blank) for each camera and framing."""
    return _gl_thread.submit(_draw, corners, appearance, shots, size).result()


@cache
def _start() -> tuple[Any, Any]:
    """The library, and this process's one renderer."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        import pyrender
        from OpenGL import GL
        from OpenGL.arrays.ctypesparameters import CtypesParameterHandler

        # pyrender pins PyOpenGL 3.1.0, which can't find this type from Python 3.12 on.
        CtypesParameterHandler().register([type(ctypes.byref(ctypes.c_uint()))])
        renderer = pyrender.OffscreenRenderer(1, 1)  # This leaves its context current.
        GL.glEnable(GL.GL_SAMPLE_ALPHA_TO_COVERAGE)  # pyrender has no cut-outs of its own.
        return pyrender, renderer
    except ModuleNotFoundError as error:
        raise VnnError(
            f'{error}: the pyrender back end needs `pip install ".[pyrender]"`'
        ) from None
    except Exception as error:  # PyOpenGL and the drivers raise errors of many kinds.
        raise VnnError(
            f"pyrender cannot start OpenGL ({error}). On Debian or Ubuntu it needs the packages "
            "libegl1, libgl1, libgl1-mesa-dri, libglu1-mesa and libxrender1"
        ) from error


def material_for(picture: Picture | None) -> Any:
    pyrender, texture = _start()[0], None
    if picture:
        gl = pyrender.GLTF
        wraps = {"repeat": gl.REPEAT, "clamp": gl.CLAMP_TO_EDGE, "mirror": gl.MIRRORED_REPEAT}
        sampler = pyrender.Sampler(wrapS=wraps[picture.wrap[0]], wrapT=wraps[picture.wrap[1]])
        pixels = picture.pixels.copy()
        pixels[..., 3] = solid_texels(picture) * np.uint8(255)
        texture = pyrender.Texture(sampler=sampler, source=pixels, source_channels="RGBA")
    return pyrender.MetallicRoughnessMaterial(
        baseColorTexture=texture, alphaMode="OPAQUE", doubleSided=True
    )


def _lit(
    corners: np.ndarray, normals: np.ndarray, appearance: Appearance | None, camera: np.ndarray
) -> np.ndarray:
    """pyrender's own lights are one-sided and physical, so we shade the corners ourselves."""
    if not appearance:
        shades = raster.AMBIENT + raster.DIFFUSE * np.abs(normals @ camera[2])
        return np.broadcast_to(shades[:, None, None], corners.shape)
    seen_side = np.sign(np.vecdot(normals, camera[2] * DISTANCE - corners[:, 0]))
    facing = (seen_side * (normals @ (lighting.LIGHT @ camera)))[:, None, None]
    colours = appearance.colours
    is_plain = (colours == colours[:, :1]).all((1, 2)) & (appearance.picture_of < 0)
    darkness = is_plain * (1 - colours.max((1, 2)) / lighting.DARK).clip(0)
    sheen = lighting.SHEEN * darkness[:, None, None] * facing.clip(0) ** 2
    return (colours * (lighting.AMBIENT + lighting.DIFFUSE * facing) + sheen) / 255


def _draw(
    corners: np.ndarray, appearance: Appearance | None, shots: Shots, size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    pyrender, renderer = _start()
    renderer.viewport_width = renderer.viewport_height = size
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    uv, picture_of = np.zeros_like(corners[..., :2]), np.full(len(corners), -1)
    pictures: list[Picture | None] = [None]
    if appearance:
        uv, picture_of = appearance.uv, appearance.picture_of
        pictures = [*appearance.pictures, None]  # -1 picks the last.
    groups = [(picture_of == n, material_for(pictures[n])) for n in np.unique(picture_of)]

    drawn = []
    for camera, framing in shots:
        colours = _lit(corners, normals, appearance, camera)
        primitives = [
            pyrender.Primitive(
                corners[faces].reshape(-1, 3),
                color_0=colours[faces].reshape(-1, 3),
                texcoord_0=uv[faces].reshape(-1, 2),
                material=material,
            )
            for faces, material in groups
        ]
        scene = pyrender.Scene(bg_color=np.ones(4))
        scene.add(pyrender.Mesh(primitives))
        scale = size * framing.zoom
        focal, centre = scale * DISTANCE, size / 2 - scale * np.array([framing.x, framing.y])
        lens = pyrender.IntrinsicsCamera(focal, focal, *centre, DISTANCE - 2, DISTANCE + 2)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = camera.T, camera[2] * DISTANCE
        scene.add(lens, pose=pose)
        drawn.append(renderer.render(scene, pyrender.RenderFlags.FLAT))
    return drawn
