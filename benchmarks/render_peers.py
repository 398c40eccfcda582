"""The usual ways from a mesh file to 12 stored views: trimesh, an OpenGL library and PNG.

They have our cameras and size, and less to do: no hashing, validation or crop, and one grey PNG
at the fastest compression for all of a mesh's views.
"""

import io
import os
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from vnn_core.rendering.cameras import DISTANCE, camera_frames

SIZE = 224
CAMERAS = camera_frames("ring12")
FOCAL, NEAR, FAR = 0.9 * DISTANCE, DISTANCE - 2, DISTANCE + 2

os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's software renderer uses least CPU this way.


def load(file: Path) -> tuple[np.ndarray, np.ndarray]:
    data = io.BytesIO(file.read_bytes())
    mesh = trimesh.load_mesh(data, file.suffix[1:].lower(), process=False)
    vertices = np.asarray(mesh.vertices)
    vertices = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return vertices / np.linalg.norm(vertices, axis=1).max(), np.asarray(mesh.faces)


def save(views: np.ndarray, file: Path) -> None:
    Image.fromarray(views.reshape(-1, SIZE)).save(file, compress_level=1)


class Pyrender:
    """One renderer, each mesh uploaded once, and pyrender's fixed 4x multisampling."""

    def __init__(self) -> None:
        import pyrender

        self.pyrender, self.renderer = pyrender, pyrender.OffscreenRenderer(SIZE, SIZE)
        self.scene = pyrender.Scene(bg_color=np.ones(4), ambient_light=np.full(3, 0.1))
        lens = pyrender.PerspectiveCamera(2 * np.arctan(1 / FOCAL), NEAR, FAR)
        self.camera = self.scene.add(lens)
        self.scene.add(pyrender.DirectionalLight(intensity=2), parent_node=self.camera)

    def draw(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        mesh = trimesh.Trimesh(vertices, faces, process=False)
        flat = self.pyrender.Mesh.from_trimesh(mesh, smooth=False)
        return self.orbit(flat, self.pyrender.RenderFlags.SKIP_CULL_FACES)

    def orbit(self, mesh: object, flags: int) -> np.ndarray:
        """The red channel of each view."""
        node = self.scene.add(mesh)
        views, pose = np.empty((len(CAMERAS), SIZE, SIZE), np.uint8), np.eye(4)
        for view, camera in zip(views, CAMERAS, strict=True):
            pose[:3, :3], pose[:3, 3] = camera.T, camera[2] * DISTANCE
            self.scene.set_pose(self.camera, pose)
            colour, _ = self.renderer.render(self.scene, flags)
            view[:] = colour[..., 0]
        self.scene.remove_node(node)
        return views


VERTEX_SHADER = f"""#version 330
uniform mat3 camera;
in vec3 position;
out vec3 seen;
void main() {{
    seen = camera * position;
    gl_Position = vec4({FOCAL} * seen.x, {-FOCAL} * seen.y, -seen.z, {DISTANCE} - seen.z);
}}"""
FRAGMENT_SHADER = """#version 330
in vec3 seen;
out float grey;
void main() { grey = 0.3 + 0.6 * abs(normalize(cross(dFdx(seen), dFdy(seen))).z); }"""


class Moderngl:
    """Indexed draws into one single-channel atlas, normals from the shader, and one read back."""

    def __init__(self, samples: int) -> None:
        import moderngl

        self.gl = gl = moderngl.create_context(standalone=True, backend="egl")
        gl.enable(moderngl.DEPTH_TEST)
        self.program = gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)
        atlas = SIZE, SIZE * len(CAMERAS)
        self.target = gl.framebuffer(
            gl.renderbuffer(atlas, 1, samples=samples),
            gl.depth_renderbuffer(atlas, samples=samples),
        )
        self.resolved = gl.framebuffer(gl.renderbuffer(atlas, 1)) if samples else self.target

    def draw(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        with self.gl as gl:
            points, indices = gl.buffer(vertices.astype("f4")), gl.buffer(faces.astype("i4"))
            mesh = gl.vertex_array(self.program, [(points, "3f", "position")], indices)
            self.target.use()
            self.target.clear(1, 1, 1, 1)
            for number, camera in enumerate(CAMERAS):
                self.target.viewport = 0, number * SIZE, SIZE, SIZE
                self.program["camera"].write(camera.T.tobytes())
                mesh.render()
            if self.resolved is not self.target:
                gl.copy_framebuffer(self.resolved, self.target)
            pixels = self.resolved.read((0, 0, *self.resolved.size), components=1)
            for resource in (mesh, points, indices):
                resource.release()
        return np.frombuffer(pixels, np.uint8).reshape(-1, SIZE, SIZE)
