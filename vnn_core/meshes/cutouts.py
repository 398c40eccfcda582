"""Cuts the holes that a texture's alpha makes into the triangles, so that grey views have them."""

from dataclasses import replace

import numpy as np

from vnn_core.meshes.materials import Material, Wrap
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import Piece, changed
from vnn_core.meshes.soup import Placed

_MOST_NEW_FACES = 200_000  # in a scene, after instancing
_FINE, _COARSE = 1 / 128, 1 / 16  # sides of triangles, as shares of their piece's size
# A triangle's four quarters, as weights of its corners.
_QUARTERS = np.array([[2, 0, 0], [0, 2, 0], [0, 0, 2], [1, 1, 0], [0, 1, 1], [1, 0, 1]])[
    [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]
] / np.float32(2)


def cut_out(objects: list[Placed]) -> list[Placed]:
    """The objects with their holes. The same list if they have none, or are nothing but holes."""
    cards = [(piece, len(one.matrices)) for one in objects for piece in one.pieces]
    cards = [(piece, copies) for piece, copies in cards if _may_have_holes(piece)]
    if not cards:
        return objects
    share = _MOST_NEW_FACES / sum(copies for _, copies in cards)
    cut: dict[Piece, Piece] = {}
    by_material: dict[Material, list[Piece]] = {}
    for piece in dict(cards):
        by_material.setdefault(piece.material, []).append(piece)
    for material, pieces in by_material.items():
        if (pixels := material.rgba()) is not None and (stencil := _Stencil.of(material, pixels)):
            cut |= {piece: _cut(piece, stencil, share) for piece in pieces}
    if all(new is old for old, new in cut.items()):
        return objects
    holed = [one._replace(pieces=[cut.get(p, p) for p in one.pieces]) for one in objects]
    return holed if any(len(piece.faces) for one in holed for piece in one.pieces) else objects


def _may_have_holes(piece: Piece) -> bool:
    material = piece.material
    if not (material.cutoff and piece.uv and len(piece.faces)):
        return False
    return bool(material.mask or (material.texture and material.texture.has_alpha))


class _Stencil:
    """Counts the solid texels of any rectangle, in a picture that may repeat without end."""

    def __init__(self, solid: np.ndarray, wrap: tuple[Wrap, Wrap]) -> None:
        self._size = np.array(solid.shape)
        self._is_clamped = np.array([way == "clamp" for way in wrap])
        for axis in (axis for axis, way in enumerate(wrap) if way == "mirror"):
            solid = np.concatenate([solid, np.flip(solid, axis)], axis)
        self._sums = np.pad(solid.cumsum(0, np.int32).cumsum(1, np.int32), (1, 0))

    @classmethod
    def of(cls, material: Material, pixels: np.ndarray) -> "_Stencil | None":
        texture = material.texture or material.mask
        assert texture
        assert material.cutoff
        solid = 255 * material.cutoff / max(material.opacity, 1e-6) <= pixels[::-1, :, 3].T
        return None if solid.all() else cls(solid, texture.wrap)

    def solid_share(self, uv: np.ndarray) -> np.ndarray:
        """Of the texels in the box round each row of points."""
        texels = (uv * self._size).clip(-1e8, 1e8)
        first = np.floor(texels.min(axis=1) + 1e-3).astype(np.int64)
        last = np.maximum(np.floor(texels.max(axis=1) - 1e-3).astype(np.int64), first)
        first, last = (
            np.where(self._is_clamped, v.clip(0, self._size - 1), v) for v in (first, last)
        )
        (u0, v0), (u1, v1) = first.T, last.T + 1
        count = (
            self._below(u1, v1) - self._below(u0, v1) - self._below(u1, v0) + self._below(u0, v0)
        )
        return count / ((u1 - u0) * (v1 - v0))

    def _below(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        sums = self._sums
        (tiles_u, u), (tiles_v, v) = np.divmod(u, len(sums) - 1), np.divmod(v, sums.shape[1] - 1)
        return tiles_u * (tiles_v * sums[-1, -1] + sums[-1, v]) + tiles_v * sums[u, -1] + sums[u, v]


def _cut(piece: Piece, stencil: _Stencil, most_faces: float) -> Piece:
    """Quarters the triangles that lie across the rim of a hole, until they are fine enough."""
    if not piece.uv or (uv := piece.uv()) is None:
        return piece
    uv = np.nan_to_num(uv, True, 0, 0, 0)
    if (stencil.solid_share(uv) == 1).all():
        return piece
    corners = piece.vertices[checked_indices(piece.faces, len(piece.vertices))].astype(np.float64)
    lengths = np.ptp(corners, axis=1).max(axis=1) / np.ptp(corners, axis=(0, 1)).max()
    sources = np.arange(len(corners))
    weights = np.tile(np.eye(3, dtype=np.float32), (len(corners), 1, 1))
    done: list[tuple[np.ndarray, np.ndarray]] = []
    while len(sources):
        own_uv = weights @ uv[sources]
        share, length = stencil.solid_share(own_uv), lengths[sources] / 2 ** len(done)
        is_mixed = (share > 0) & (share < 1)
        split = is_mixed & (length > _FINE)
        if (most_faces := most_faces - 3 * split.sum()) < 0:
            split[:] = False
        is_solid = stencil.solid_share(own_uv.mean(axis=1, keepdims=True)) > 0
        keep = (share == 1) | (is_mixed & ~split & (is_solid | (length > _COARSE) | (not done)))
        done.append((sources[keep], weights[keep]))
        sources = sources[split].repeat(4)
        weights = (_QUARTERS @ weights[split, None]).reshape(-1, 3, 3)
    sources, weights = map(np.concatenate, zip(*done, strict=True))

    def carried(whole: np.ndarray) -> np.ndarray:
        return weights @ np.broadcast_to(whole, (len(corners), 3, whole.shape[2]))[sources]

    return replace(
        piece,
        vertices=(weights @ corners[sources]).reshape(-1, 3),
        faces=np.arange(3 * len(sources), dtype=np.int32).reshape(-1, 3),
        uv=changed(piece.uv, carried),
        colours=changed(piece.colours, carried),
    )
