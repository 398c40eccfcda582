"""Scenes made of the chair, boxes, sheets and balls."""

import io

import numpy as np
import trimesh
from PIL import Image

from tests.meshes.compare import ORDINARY, read_path
from vnn_core.meshes.materials import PLAIN
from vnn_core.meshes.model import Model
from vnn_core.meshes.scenes import Node, Piece, Scene, affine
from vnn_core.meshes.soup import Soup, placed

CLEAN = read_path(ORDINARY / "clean.off")


def chair(name="", at=(0, 0, 0), **placement):
    """44 x 40 x 112, standing on the origin."""
    vertices = CLEAN.vertices.astype(float) * 112 / np.ptp(CLEAN.vertices[:, 2]) + (0, 0, 56)
    return Node(name, [Piece(vertices, CLEAN.faces)], matrix=affine(at, **placement))


def node_of(mesh, name="", at=(0, 0, 0), material=PLAIN, **fields):
    piece = Piece(np.array(mesh.vertices), np.array(mesh.faces), material)
    return Node(name, [piece], matrix=affine(at), **fields)


def box(sides, *args, **kwargs):
    return node_of(trimesh.creation.box(np.broadcast_to(sides, 3)), *args, **kwargs)


def ball(radius, *args, **kwargs):
    return node_of(trimesh.creation.icosphere(2, radius), *args, **kwargs)


def sheet(side, name="", at=(0, 0, 0), material=PLAIN, tiles=1, **placement):
    square, faces = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.array([[0, 1, 2], [0, 2, 3]])
    vertices = np.column_stack([side * (square - 0.5), np.zeros(4)])
    piece = Piece(vertices, faces, material, uv=lambda: tiles * square[faces].astype(float))
    return Node(name, [piece], matrix=affine(at, **placement))


def shown(*nodes, **fields):
    return Model(Scene(list(nodes), **fields)).mesh


def triangles(*nodes):
    """Vertices and faces with no objects and nothing shared, as an STL has them."""
    corners = Soup.of(placed(list(nodes))).corners().reshape(-1, 3)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.uint8(pixels)).save(file, "PNG")
    return file.getvalue()
