"""Floors, sky domes and far specks. In doubt, a body belongs to the object."""

import re
from enum import IntEnum
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from vnn_core.axes import Axis
from vnn_core.meshes.bodies import Bodies
from vnn_core.meshes.materials import Material

FLOOR, BACKDROP, SPECK = "a floor", "a sky dome or backdrop", "a speck far from the rest"

_WALL = "wall"  # a backdrop, but only beside other scenery
_MOST_LARGE_BODIES = 8
_VAST = 4  # times the object's width; a rug or a base may be as wide as this
_CORE_SHARE = 0.95  # of the area: what is left over may be specks
_LEVEL = 0.8  # the mean normal of a rough sheet is at least this long
_SCENERY_NAME = re.compile(
    r"(?i)(?:sm_)?(?:(?:floor|ground|shadow)[ _]?(?:plane|catcher|dis[ck])?|backdrop|background"
    r"|sky[ _]?(?:box|dome|sphere)?|environment)"
    r"(?:[\W_]*(?:\d++|mesh|material|plane|cube|circle|sphere))*"
)
_OBJECT_NAME = re.compile(
    r"(?i)carpet|plate|tray|board|table|(?:door|floor|place|bath)mat"
    r"|(?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?:rug|mat(?!erial)|base|top|lid)"  # as a word begins
)


class Hint(IntEnum):
    """What the file says of a body beside its shape."""

    OBJECT = -1
    NONE = 0
    SEE_THROUGH = 1
    SCENERY = 2


def hint(name: str, material: Material) -> Hint:
    if _SCENERY_NAME.fullmatch(name):
        return Hint.SCENERY
    if _OBJECT_NAME.search(name):
        return Hint.OBJECT
    return Hint.SEE_THROUGH if material.cutoff is not None or material.opacity < 1 else Hint.NONE


class _Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @property
    def sides(self) -> np.ndarray:
        return self.high - self.low

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.sides))


class Surroundings:
    def __init__(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        bodies: Bodies,
        hints: np.ndarray,
        up: Axis | None,
    ) -> None:
        """`hints` has one for each face. `up` is what the file declares."""
        self._up, self._is_closed = up, bodies.is_closed
        self._vertices, self._faces, self._bodies = vertices, faces, bodies
        self._hints = np.empty(len(bodies.area), hints.dtype)
        self._hints[bodies.of_face] = hints

    def find(self, slabs: bool, is_scattered: bool) -> dict[str, np.ndarray]:
        """The bodies that surround the object, by what they are.

        The few largest are scenery only if each of them is, measured against all the others.
        Without `slabs`, as among engineered parts, a solid is scenery only by its name.
        Unless the whole `is_scattered`, there are specks only within scenery.
        """
        bodies = self._bodies
        sizes = np.linalg.norm(bodies.high - bodies.low, axis=1)
        by_size = np.argsort(-sizes, kind="stable")
        found: dict[str, np.ndarray] = {}
        for count in range(0 if is_scattered else 1, min(_MOST_LARGE_BODIES + 1, len(by_size))):
            large, others = by_size[:count], by_size[count:]
            if count and not self._may_be_scenery(large[-1], slabs):
                break
            if count and sizes[large[-1]] < 1.1 * sizes[others[0]]:
                continue
            is_crumb = self._in_layer_of(large, others)
            if not len(rest := others[~is_crumb]):
                break
            near = self._near(rest)
            judged = map(partial(self._kind, thing=self._box_round(rest[near])), large)
            kinds = np.array(list(takewhile(bool, judged)), str)
            shells = large[: len(kinds)][kinds == BACKDROP]
            has_two_walls = len(shells) > 1 or self._is_hollow(shells, rest[near])  # a container
            only_walls = count and (kinds == _WALL).all()
            if len(kinds) == count and not has_two_walls and not only_walls:
                floor = np.concatenate([large[kinds == FLOOR], others[is_crumb]])
                found = {FLOOR: floor, BACKDROP: large[kinds != FLOOR], SPECK: rest[~near]}
        return {kind: chosen for kind, chosen in found.items() if len(chosen)}

    def _box(self, body: int) -> _Box:
        return _Box(self._bodies.low[body], self._bodies.high[body])

    def _box_round(self, chosen: np.ndarray) -> _Box:
        return _Box(self._bodies.low[chosen].min(axis=0), self._bodies.high[chosen].max(axis=0))

    def _in_layer_of(self, large: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which of the others are scraps of a rough sheet, as at the rim of scanned ground."""
        bodies, inside = self._bodies, np.zeros(len(others), np.bool_)
        for body, axis in zip(*np.nonzero(np.abs(bodies.facing[large]) > _LEVEL), strict=True):
            low, high = bodies.low[large[body], axis], bodies.high[large[body], axis]
            inside |= (
                (bodies.low[others, axis] > 1.5 * low - high / 2)
                & (bodies.high[others, axis] < 1.5 * high - low / 2)
                & (np.abs(bodies.facing[others, axis]) > _LEVEL)
            )
        return inside

    def _near(self, chosen: np.ndarray) -> np.ndarray:
        """Which of these are the core, with nearly all the area, or lie within its size of it."""
        area, low, high = (getattr(self._bodies, name)[chosen] for name in ("area", "low", "high"))
        centres = (low + high) / 2
        middle = [_quantile(centres[:, axis], area, 0.5) for axis in range(3)]
        distances = np.linalg.norm(centres - middle, axis=1)
        near = distances <= _quantile(distances, area, _CORE_SHARE)
        while not near.all():
            core = self._box_round(chosen[near])
            gaps = np.maximum(np.maximum(low - core.high, core.low - high), 0)
            reached = np.linalg.norm(gaps, axis=1) <= core.diagonal
            if (reached <= near).all():
                break
            near = reached
        return near

    def _is_hollow(self, outer: np.ndarray, inner: np.ndarray) -> bool:
        """Whether `outer` is a solid, and all that lies in it is its cavities."""
        bodies = self._bodies
        hollow, solid = self._is_closed & (bodies.volume < 0), self._is_closed & (bodies.volume > 0)
        return bool(solid[outer].any() and hollow[inner].all())

    def _fullness(self, body: int) -> float:
        """Its area beside its box's: 1 for a box, a half for a ball or a flat sheet."""
        sides = self._box(body).sides
        return self._bodies.area[body] / (2 * sides @ sides[[1, 2, 0]])

    def _may_be_scenery(self, body: int, slabs: bool) -> bool:
        """Scenery is plain: it has no second wall, and is no frame."""
        is_solid = self._is_closed[body] and self._box(body).sides.all()
        if is_solid and not slabs and self._hints[body] != Hint.SCENERY:
            return False
        return self._hints[body] != Hint.OBJECT and 0.25 < self._fullness(body) < 1.02

    def _kind(self, body: int, thing: _Box) -> str:
        box = self._box(body)
        if np.sort(thing.sides)[0] < 0.02 * thing.sides.max():  # a label or a pattern
            return ""
        if self._is_floor(body, box, thing):
            return FLOOR
        if self._is_shell(body, box, thing) or self._is_sweep(body, box, thing):
            return BACKDROP
        thickness, width, _ = np.sort(box.sides)
        return _WALL if thickness < 1e-3 * width and width > _VAST * thing.sides.max() else ""

    def _is_floor(self, body: int, box: _Box, thing: _Box) -> bool:
        up = int(box.sides.argmin())
        across = np.arange(3) != up
        thickness, width, height = box.sides[up], box.sides[across].min(), thing.sides[up]
        stands_on_it = (
            up != 0  # Y or Z; and a table's top is at their other end
            and box.low[up] - 0.1 * height <= thing.low[up] <= box.high[up] + height
            and thing.high[up] - box.high[up] > 2 * thickness
            and ((box.low <= thing.low) & (thing.high <= box.high))[across].all()
        )
        if not stands_on_it:
            return False
        spread, hint = (box.sides / thing.sides)[across].min(), self._hints[body]
        is_flat = thickness < 1e-3 * width
        if hint == Hint.SCENERY or (hint == Hint.SEE_THROUGH and is_flat):
            return spread > 1.1
        if self._up and self._up[-1] != "xyz"[up]:  # a door or a dial, unless the file is wrong
            off_centre = (np.abs(thing.centre - box.centre) / box.sides)[across].max()
            if off_centre > 0.25 or height < 0.1 * thing.sides.max():
                return False
        if is_flat or (abs(self._bodies.facing[body, up]) > _LEVEL and thickness < 0.1 * width):
            return spread > _VAST and width > height  # a sheet: it has no underside
        if not (thickness < min(0.01 * width, 0.1 * height) and width > _VAST * thing.sides.max()):
            return False
        corners, normals = self._planes(body, box.centre)
        is_rim = np.abs(normals[:, up]) < 0.5
        reach = (normals * corners[:, 0]).sum(axis=1)[is_rim]
        return bool((reach > 0).all() or (reach < 0).all())  # a plate with holes is a part

    def _is_sweep(self, body: int, box: _Box, thing: _Box) -> bool:
        """Whether it is a photographer's backdrop: a sheet that is the floor, and rises behind."""
        facing = np.abs(self._bodies.facing[body])
        if self._fullness(body) > 0.45 or (facing > 0.2).sum() < 2:
            return False
        margins = np.minimum(thing.low - box.low, box.high - thing.high)
        for up in (1, 2):
            height, across = thing.sides[up], np.arange(3) != up
            is_on_it = abs(thing.low[up] - box.low[up]) < 0.1 * height < box.sides[up] - height
            is_clear = margins[across].min() > 0.5 * thing.sides.max()
            if is_on_it and is_clear and facing[up] > 0.2:
                return True
        return False

    def _is_shell(self, body: int, box: _Box, thing: _Box) -> bool:
        """Whether it encloses the thing from afar: more so if it may be a box that holds it."""
        slack = 0.1 * thing.sides.max()
        if not ((box.low - slack <= thing.low) & (thing.high <= box.high)).all():
            return False
        bodies, size = self._bodies, thing.sides.max()
        if self._hints[body] == Hint.SCENERY:
            return box.sides.min() > 1.5 * size
        is_round = self._fullness(body) < 0.7
        faces_inwards = bodies.volume[body] < 0 and np.linalg.norm(bodies.facing[body]) < 0.01
        off_centre = np.abs(thing.centre - box.centre) / box.sides
        is_glass = self._hints[body] == Hint.SEE_THROUGH
        if (
            np.median(box.sides)
            < (4 if (is_round or faces_inwards) and not is_glass else 20) * size
        ):
            return False
        if np.sort(off_centre)[1] > 0.15 or box.sides.min() < 2 * size:
            return False
        corners, normals = self._planes(body, thing.centre)
        is_close = np.abs((normals * corners[:, 0]).sum(axis=1)) < 1.5 * size
        is_ground = (corners.max(axis=1) < 0)[:, 1:] & (np.abs(normals[:, 1:]) > 0.95)
        return not (is_close & ~is_ground.any(axis=1)).any()

    def _planes(self, body: int, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its faces' corners, from `origin`, and their unit normals."""
        corners = self._vertices[self._faces[self._bodies.of_face == body]] - origin
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        return corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = values.argsort()
    return values[order[(weights[order].cumsum() >= share * weights.sum()).argmax()]]
