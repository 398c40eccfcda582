"""What every reader returns: a file's objects, where they stand, and what they are made of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from operator import itemgetter
from typing import Self, TypeVar

import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.materials import PLAIN, Material

Key = TypeVar("Key", bound=Hashable)
# Values at each corner of each face, worked out when they are asked for. None: there are none.
Corners = Callable[[], np.ndarray | None]
Rows = np.ndarray | slice

IDENTITY = np.eye(4)
# Reasons for hiding a node that several formats have.
INVISIBLE, COLLISION, LOWER_DETAIL = "invisible", "a collision mesh", "a lower level of detail"


def changed(values: Corners | None, change: Callable[[np.ndarray], np.ndarray]) -> Corners | None:
    """What `change` makes of the values, if there are any, when they are asked for."""
    return values and (lambda: None if (whole := values()) is None else change(whole))


@dataclass(frozen=True, eq=False)
class Piece:
    """Triangles of one material. Pieces may share their vertices, and nodes their pieces."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3), not yet checked
    material: Material = PLAIN
    uv: Corners | None = None  # (F, 3, 2); (0, 0) is the texture's bottom left
    colours: Corners | None = None  # (F, 3, 3), or (F, 1, 3) by face; sRGB from 0 to 1

    @property
    def is_painted(self) -> bool:
        return self.material is not PLAIN or self.colours is not None

    def only(self, rows: Rows) -> "Piece":
        """Some of its faces."""
        uv, colours = (changed(values, itemgetter(rows)) for values in (self.uv, self.colours))
        return Piece(self.vertices, self.faces[rows], self.material, uv, colours)

    def __reduce__(self) -> tuple:
        """For another process, to which the reader that works out its values cannot follow."""
        uv, colours = (values and partial(copy, values()) for values in (self.uv, self.colours))
        return Piece, (self.vertices, self.faces, self.material, uv, colours)


@dataclass(eq=False)
class Node:
    """An object or a group. One that is the child of several nodes stands in several places."""

    name: str = ""
    pieces: list[Piece] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    # Into its parent's axes, for column vectors: (4, 4), or (N, 4, 4) for N copies.
    matrix: np.ndarray = field(default_factory=lambda: IDENTITY)
    hidden: str | None = None  # why the file does not show it or its children, as in "invisible"
    negative: bool = False  # it is cut out of its parent and its siblings


@dataclass(frozen=True, eq=False)
class Scene:
    nodes: list[Node]
    unit: float | None = None  # millimetres in one unit of the coordinates, if declared
    up: Axis | None = None  # if declared
    is_assembly: bool = False  # its objects are parts of their own, without being asked for
    is_plate: bool = False  # the format is one in which print plates are saved
    fallback_unit: float = 1.0  # its format's

    @property
    def is_cad(self) -> bool:
        return self.is_assembly and not self.is_plate

    @classmethod
    def of(cls, *pieces: Piece) -> Self:
        """The scene of a file that has no objects."""
        return cls([Node(pieces=list(pieces))], is_plate=True)


def placements(
    root: Key, children_of: Callable[[Key], Iterable[tuple[Key, np.ndarray]]]
) -> dict[Key, np.ndarray]:
    """The world matrices of every node under `root`, one for each path that reaches it.

    Paths are counted before any is followed: a few nested nodes can describe billions.
    """
    children: dict[Key, list[tuple[Key, np.ndarray]]] = {}
    links = 0
    graph, pending = TopologicalSorter[Key]({root: ()}), [root]
    while pending:
        if (node := pending.pop()) not in children:
            children[node] = []
            for child, matrix in children_of(node):
                check_counts(instances=(links := links + 1))
                children[node].append((child, matrix))
                graph.add(child, node)
                pending.append(child)
    try:
        order = list(graph.static_order())
    except CycleError:
        raise Refused("malformed: a node of the scene contains itself") from None

    paths, total = Counter({root: 1}), 0
    for node in order:
        total += paths[node]
        check_counts(instances=total)
        for child, matrix in children[node]:
            paths[child] += paths[node] * (matrix.size // 16)

    placed, arriving = {}, defaultdict(list, {root: [IDENTITY[None]]})
    for node in order:
        placed[node] = np.concatenate(arriving.pop(node))
        for child, matrix in children[node]:
            arriving[child].append((placed[node][:, None] @ matrix).reshape(-1, 4, 4))
    return placed


def parents_first(root: Node) -> list[Node]:
    """Each node once. Refuses cycles, and more instances than the limit."""
    if not any(child.children for child in root.children):
        return [root, *dict.fromkeys(root.children)]
    return list(placements(root, lambda node: [(child, IDENTITY) for child in node.children]))


def affine(
    translation: np.ndarray | tuple = (0, 0, 0),
    rotation: np.ndarray | tuple = (0, 0, 0, 1),
    scale: np.ndarray | tuple = (1, 1, 1),
) -> np.ndarray:
    """Matrices that scale, turn by a quaternion (x, y, z, w), then move. Takes stacks too."""
    shift, quaternion, stretch = (np.asarray(v, float) for v in (translation, rotation, scale))
    x, y, z, w = (quaternion / np.linalg.norm(quaternion, axis=-1, keepdims=True)).T
    half_columns = [
        [0.5 - y * y - z * z, x * y + z * w, x * z - y * w],
        [x * y - z * w, 0.5 - x * x - z * z, y * z + x * w],
        [x * z + y * w, y * z - x * w, 0.5 - x * x - y * y],
    ]
    linear = 2 * np.array(half_columns).T * stretch[..., None, :]
    matrix = np.zeros((*np.broadcast_shapes(linear.shape[:-2], shift.shape[:-1]), 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, shift, 1
    return matrix
