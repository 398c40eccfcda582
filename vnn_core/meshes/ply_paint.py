"""PLY's conventions for colours and textures."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vnn_core.meshes.arrays import groups
from vnn_core.meshes.materials import Material, looked_up
from vnn_core.meshes.names import decoded
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Piece
from vnn_core.meshes.side_files import SideFiles

_TEXTURE_FILE = re.compile(rb"(?i)comment[ \t]+TextureFile[ \t]+([^\r\n]+)")
_COLOURS = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_UV = ("s t", "u v", "texture_u texture_v", "texture_s texture_t")


def painted(
    piece: Piece,
    header: bytes,
    properties: dict[str, set[str]],
    values: Callable[[str, Sequence[str]], np.ndarray],
    polygons: Polygons | None,
    side_files: SideFiles,
) -> list[Piece]:
    """`values` reads some `properties` of an element."""
    vertices, faces = piece.vertices, piece.faces

    def first(element: str, choices: Sequence[str]) -> list[str]:
        held = properties.get(element, set())
        return next((names for names in map(str.split, choices) if held.issuperset(names)), [])

    def of_faces(table: np.ndarray) -> np.ndarray:
        assert polygons
        return table[polygons.owners]

    def corner_uv() -> np.ndarray | None:
        assert polygons
        table = values("face", ["texcoord"])
        if table.size != 2 * polygons.corner_count:
            return None
        return table.reshape(-1, 2)[polygons.places]

    if by_vertex := first("vertex", _COLOURS):
        piece = replace(piece, colours=lambda: looked_up(values("vertex", by_vertex), faces))
    elif by_face := first("face", _COLOURS):
        rows = np.arange(len(faces))[:, None]
        piece = replace(piece, colours=lambda: looked_up(of_faces(values("face", by_face)), rows))
    materials = [
        Material(texture=side_files.texture(decoded(name.strip())))
        for name in _TEXTURE_FILE.findall(header)
    ]
    if materials and first("face", ["texcoord"]):
        piece = Piece(vertices, faces, materials[0], cache(corner_uv))
    elif materials and (uv := first("vertex", _UV)):
        piece = Piece(vertices, faces, materials[0], cache(lambda: values("vertex", uv)[faces]))
    if len(materials) < 2 or not piece.uv or not first("face", ["texnumber"]):
        return [piece]
    numbers = of_faces(values("face", ["texnumber"])[:, 0]).astype(int).clip(0, len(materials) - 1)
    return [replace(piece.only(rows), material=materials[n]) for n, rows in groups(numbers).items()]
