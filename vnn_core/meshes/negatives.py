"""Cuts a slicer's negative volumes out of their objects, with Manifold."""

from typing import TYPE_CHECKING

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import joined
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import Node, Piece, changed, parents_first
from vnn_core.meshes.soup import Placed, Soup, face_count, placed

if TYPE_CHECKING:
    from manifold3d import Manifold


def cut_negatives(root: Node) -> list[str]:
    """Changes the scene under `root`. Returns, in words, what it could not cut."""
    nodes, is_cut = parents_first(root), True
    if not any(node.negative for node in nodes) or not face_count(placed([root])):
        return []
    for node in reversed(nodes):
        if not (negatives := [child for child in node.children if child.negative]):
            continue
        others = [child for child in node.children if not child.negative]
        tools = [_solids(piece) for piece in _copies(placed(negatives))]
        is_cut &= all(tools)
        pieces = _copies(placed([Node(pieces=node.pieces), *others]))
        results = [_cut(piece, [solid for tool in tools for solid in tool]) for piece in pieces]
        is_cut &= None not in results
        node.pieces = [new or old for new, old in zip(results, pieces, strict=True)]
        node.children = []
    return [] if is_cut else ["a negative volume, not cut because a surface is not closed"]


def _copies(objects: list[Placed]) -> list[Piece]:
    """Each copy of each piece, where it stands."""
    return [
        Piece(soup.vertices, soup.faces, piece.material, colours=piece.colours)
        for one in objects
        for piece in one.pieces
        if len(piece.faces)
        for matrix in one.matrices
        for soup in [Soup.of([one._replace(pieces=[piece], matrices=matrix[None])])]
    ]


def _solids(piece: Piece) -> list["Manifold"]:
    """Its shells, which may overlap, or all of it if it has a cavity. Empty if it is open."""
    import manifold3d

    faces = checked_indices(piece.faces, len(piece.vertices)).astype(np.uint64)
    numbers = np.arange(len(faces), dtype=np.uint64)
    if not np.isfinite(piece.vertices).all():
        raise Refused("no finite geometry: a volume to cut has a NaN or infinite corner")
    for wound in (faces, faces[:, ::-1].copy()):
        mesh = manifold3d.Mesh64(np.array(piece.vertices, np.float64), wound, face_id=numbers)
        try:
            whole = manifold3d.Manifold(mesh.merge())
        except manifold3d.ManifoldError:
            break
        if whole.volume() > 0:
            shells = whole.decompose()
            return shells if all(shell.volume() > 0 for shell in shells) else [whole]
    return []


def _cut(piece: Piece, tools: list["Manifold"]) -> Piece | None:
    import manifold3d

    if not (solids := _solids(piece)):
        return None
    subtract = manifold3d.OpType.Subtract
    meshes = [
        manifold3d.Manifold.batch_boolean([solid, *tools], subtract).to_mesh64() for solid in solids
    ]
    vertices, faces = joined([(m.vert_properties[:, :3], m.tri_verts.astype(int)) for m in meshes])
    # A hole's walls have the tool's face numbers, and so take some colour of the piece.
    sources = np.concatenate([np.asarray(mesh.face_id, int) for mesh in meshes])
    colours = changed(piece.colours, lambda old: old.mean(1)[sources % len(old), None])
    return Piece(vertices, faces, piece.material, colours=colours)
