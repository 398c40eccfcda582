"""Small things that the tests of glTF, FBX, COLLADA and USD share."""

import io

import numpy as np
from PIL import Image

from vnn_core.meshes.reading import read_model, read_scene
from vnn_core.meshes.scenes import Node, placements
from vnn_core.meshes.side_files import SideFiles

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])


def png(*rows):
    file = io.BytesIO()
    Image.fromarray(np.uint8(rows)).save(file, "PNG")
    return file.getvalue()


RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
QUARTERS = png([RED, GREEN], [BLUE, YELLOW])


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def side(files):
    return SideFiles.of({name: as_bytes(data) for name, data in (files or {}).items()})


def mesh_of(data, name, files=None):
    return read_model(as_bytes(data), name, side(files)).mesh


def scene_of(data, name, files=None):
    return read_scene(as_bytes(data), name, side(files))


def placed(scene):
    """Each node that the format shows, with its matrices."""
    return placements(
        Node(children=scene.nodes),
        lambda node: [(one, one.matrix) for one in node.children if not one.hidden],
    )


def pieces(scene):
    return [piece for node in placed(scene) for piece in node.pieces]


def shown_points(scene):
    """The distinct corners that the format shows, where the file puts them."""
    points = [
        piece.vertices[piece.faces.ravel()] @ matrix[:3, :3].T + matrix[:3, 3]
        for node, matrices in placed(scene).items()
        for piece in node.pieces
        for matrix in matrices
    ]
    return np.unique(np.round(np.concatenate(points), 5) + 0.0, axis=0)


def assert_shows(scene, *expected):
    points = np.unique(np.round(np.concatenate(expected), 5) + 0.0, axis=0)
    np.testing.assert_allclose(shown_points(scene), points, atol=2e-5)


def hidden(scene):
    """Why each hidden node is, by its name."""
    nodes = list(scene.nodes)
    for node in nodes:
        nodes += node.children
    return {node.name: node.hidden for node in nodes if node.hidden}


def texel_at(scene, x, y):
    """The colour of the texture at a point of the unit square, in a scene of just that square."""
    (piece,) = pieces(scene)
    corners = np.column_stack([piece.vertices[piece.faces.ravel()][:, :2], np.ones(6)])
    u, v = (x, y, 1) @ np.linalg.lstsq(corners, piece.uv().reshape(6, 2))[0] % 1
    pixels = piece.material.rgba()
    return tuple(pixels[int((1 - v) * len(pixels)), int(u * pixels.shape[1]), :3])
