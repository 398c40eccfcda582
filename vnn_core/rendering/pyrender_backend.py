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
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.framing import Framing
from vnn_core.rendering.raster import AMBIENT, DIFFUSE
from vnn_core.rendering.surfaces import Appearance, Surface, normals_and_areas

_gl_thread = ThreadPoolExecutor(1)  # A GL context belongs to the thread that made it.


def draw_surfaces(
    surfaces: Appearance, shots: Iterable[tuple[np.ndarray, Framing]], size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The RGB view and the depth (0 where blank) for each camera and framing."""
    return _gl_thread.submit(_draw, surfaces, shots, size).result()


@cache
def _start() -> tuple[Any, Any]:
    """The library, and this process's one renderer."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        import pyrender
        from OpenGL.arrays.ctypesparameters import CtypesParameterHandler

        # pyrender pins PyOpenGL 3.1.0, which can't find this type from Python 3.12 on.
        CtypesParameterHandler().register([type(ctypes.byref(ctypes.c_uint()))])
        return pyrender, pyrender.OffscreenRenderer(1, 1)
    except ModuleNotFoundError as error:
        raise VnnError(
            f'{error}: the pyrender back end needs `pip install ".[pyrender]"`'
        ) from None
    except Exception as error:  # PyOpenGL and the drivers raise errors of many kinds.
        raise VnnError(
            f"pyrender cannot start OpenGL ({error}). On Debian or Ubuntu it needs the packages "
            "libegl1, libgl1, libgl1-mesa-dri, libglu1-mesa and libxrender1"
        ) from error


def _draw(
    surfaces: Appearance, shots: Iterable[tuple[np.ndarray, Framing]], size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    pyrender, renderer = _start()
    renderer.viewport_width = renderer.viewport_height = size
    materials = [
        pyrender.MetallicRoughnessMaterial(
            baseColorTexture=surface.texture, alphaMode="OPAQUE", doubleSided=True
        )
        for surface in surfaces
    ]
    normals = [normals_and_areas(surface.corners)[0] for surface in surfaces]

    def lit(surface: Surface, normals: np.ndarray, material: Any, light: np.ndarray) -> Any:
        """pyrender's own lights are one-sided and physical, so shade the corners ourselves."""
        shades = AMBIENT + DIFFUSE * np.abs(normals @ light)
        return pyrender.Primitive(
            surface.corners.reshape(-1, 3),
            color_0=(surface.colours * shades[:, None, None]).reshape(-1, 3),
            texcoord_0=surface.uv.reshape(-1, 2),
            material=material,
        )

    drawn = []
    for camera, framing in shots:
        scene = pyrender.Scene(bg_color=np.ones(4))
        parts = zip(surfaces, normals, materials, strict=True)
        scene.add(pyrender.Mesh([lit(*part, camera[2]) for part in parts]))
        scale = size * framing.zoom
        focal, centre = scale * DISTANCE, size / 2 - scale * np.array([framing.x, framing.y])
        lens = pyrender.IntrinsicsCamera(focal, focal, *centre, DISTANCE - 2, DISTANCE + 2)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = camera.T, camera[2] * DISTANCE
        scene.add(lens, pose=pose)
        drawn.append(renderer.render(scene, pyrender.RenderFlags.FLAT))
    return drawn
