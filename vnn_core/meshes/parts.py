"""The distinct things of a scene, each with the number of times that it is used."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes import formats
from vnn_core.meshes.arrays import groups
from vnn_core.meshes.bodies import Bodies
from vnn_core.meshes.congruence import Form
from vnn_core.meshes.names import distinct_names
from vnn_core.meshes.scenes import IDENTITY, Node, Piece, parents_first
from vnn_core.meshes.soup import Placed, Soup, face_count, placed, world

# A longer number after a dash or a space is a part number.
_COPY_NUMBER = re.compile(r"(?:[ _-]+\d{1,3}|[.:]\d+| ?\(\d+\)|<\d+>)$")
_MOST_NESTING = 3  # groups round each triangle of the largest scene
_MOST_COPIES_OF_A_BODY = 50  # on average: beyond that, they are not even compared


@dataclass
class Thing:
    name: str
    count: int
    objects: list[Placed]  # one copy


def objects_of(objects: list[Placed], keep_pose: bool) -> Iterator[Thing]:
    """Each object, once for each size and hand in which it stands."""
    uses: dict[tuple[str, tuple[Piece, ...]], list[Placed]] = defaultdict(list)
    for one in objects:
        uses[_COPY_NUMBER.sub("", one.name), tuple(one.pieces)].append(one)
    for (stem, _), alike in uses.items():
        name = alike[0].name if len({one.name for one in alike}) == 1 else stem
        matrices = np.concatenate([one.matrices for one in alike])
        for matrix, count in _stretches(matrices, keep_pose):
            yield Thing(name, count, [alike[0]._replace(matrices=matrix[None])])


def groups_of(root: Node, whole: int) -> Iterator[Thing]:
    """Each node that holds several objects, but fewer than the `whole` scene."""
    sizes: dict[Node, int] = {}
    for node in reversed(parents_first(root)):
        inside = sum(sizes[child] * (child.matrix.size // 16) for child in node.children)
        sizes[node] = bool(node.pieces) + inside
    holders = [
        (node, matrices)
        for node, matrices in world(root).items()
        if 1 < sizes[node] < whole and all(sizes[child] < sizes[node] for child in node.children)
    ]
    _check_count(len(holders) // _MOST_COPIES_OF_A_BODY)
    for node, matrices in holders:
        for matrix, count in _stretches(matrices, keep_pose=True):
            yield Thing(
                node.name, count, placed([Node(node.name, node.pieces, node.children, matrix)])
            )


def items_of(items: list[Node]) -> Iterator[Thing]:
    """Each item of a print plate, as it lies there."""
    for item in items:
        if objects := placed([item]):
            yield Thing(item.name or objects[0].name, 1, objects)


def bodies_of(one: Placed) -> Iterator[Thing]:
    """Each closed body with its cavities, and each cluster of bodies that touch."""
    soup = Soup.of([one])
    corners = soup.corners()
    is_surface = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).any(axis=1)
    rows = np.flatnonzero(is_surface & np.isfinite(corners).all(axis=(1, 2)))
    bodies = Bodies.of(soup.vertices, soup.faces[rows])
    _check_count(len(bodies.area) // _MOST_COPIES_OF_A_BODY)
    is_closed = bodies.is_closed
    volume = bodies.volume * np.sign(bodies.volume[np.abs(bodies.volume).argmax()])
    is_solid = is_closed & (volume > 1e-6 * bodies.area**1.5)
    owner = np.arange(len(volume))
    for cavity in np.flatnonzero(is_closed & (volume < 0)):
        holds = ((bodies.low < bodies.low[cavity]) & (bodies.high > bodies.high[cavity])).all(1)
        if (holds := holds & is_solid).any():
            owner[cavity] = np.where(holds, volume, np.inf).argmin()
        else:
            is_solid[cavity] = True  # only wound the other way
    clusters = bodies.clusters()
    by_body = groups(owner[bodies.of_face])
    choices = [by_body[body] for body in np.flatnonzero(is_solid).tolist()]
    for faces in groups(clusters[bodies.of_face]).values():
        if np.ptp(owner[bodies.of_face[faces]]) or not is_solid[owner[bodies.of_face[faces[0]]]]:
            choices.append(faces)
    # Each part would otherwise work out the colours of the whole.
    wholes = [
        replace(p, uv=p.uv and cache(p.uv), colours=p.colours and cache(p.colours))
        for p in one.pieces
    ]
    ends = np.cumsum([len(piece.faces) for piece in one.pieces])
    for faces in (rows[faces] for faces in choices if len(faces) < len(rows)):
        shares = np.split(faces, np.searchsorted(faces, ends[:-1]))
        pieces: list[Piece] = [
            piece.only(share - end + len(piece.faces))
            for piece, share, end in zip(wholes, shares, ends, strict=True)
            if len(share)
        ]
        yield Thing("", 1, [one._replace(pieces=pieces)])


def distinct(things: Iterable[Thing], by_name: bool) -> list[Thing]:
    """Joins the things that are congruent; with `by_name`, only those that are called alike.

    Each gets a name of its own.
    """
    found: list[Thing] = []
    known: dict[tuple[str, int], list[tuple[Form, Thing]]] = defaultdict(list)
    most_faces = _MOST_NESTING * formats.MAX_TRIANGLES
    for thing in things:
        if not (size := face_count(thing.objects)):
            continue
        if (most_faces := most_faces - size) < 0:
            raise Refused("too many parts: its groups hold each triangle too many times")
        form, stem = Form.of(Soup.of(thing.objects).corners()), _COPY_NUMBER.sub("", thing.name)
        rivals = known[stem if by_name else "", len(form.radii)]
        if first := next((first for other, first in rivals if other.matches(form)), None):
            first.count += thing.count
            first.name = _shared_name(first.name, thing.name)
        else:
            rivals.append((form, thing))
            found.append(thing)
            _check_count(len(found))
    names = distinct_names(thing.name or f"part {number}" for number, thing in enumerate(found, 1))
    for thing, name in zip(found, names, strict=True):
        thing.name = name
    return found


def _shared_name(one: str, other: str) -> str:
    """The words that both begin with: "wheel" of "wheel_left" and "wheel_right"; or the first."""
    pairs = zip(re.split(r"([\W_]+)", one), re.split(r"([\W_]+)", other), strict=False)
    shared = "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return one if one == other else shared.rstrip(" _.:-(<") or one or other


def _stretches(matrices: np.ndarray, keep_pose: bool) -> Iterator[tuple[np.ndarray, int]]:
    """One of the placements that differ only by a move and a turn, with their number."""
    linear = matrices[:, :3, :3]
    squares = (linear.transpose(0, 2, 1) @ linear).reshape(-1, 9)
    scales = np.abs(squares).max(axis=1, keepdims=True)
    keys = np.column_stack([squares / scales, np.log(scales), np.linalg.det(linear) < 0]).round(4)
    _, firsts, counts = np.unique(keys + 0.0, axis=0, return_index=True, return_counts=True)
    for first, count in sorted(zip(firsts.tolist(), counts.tolist(), strict=True)):
        matrix = IDENTITY.copy()
        if keep_pose or keys[first].tolist() != [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0]:
            matrix[:3, :3] = linear[first]
        yield matrix, count


def _check_count(count: int) -> None:
    if count > formats.MAX_PARTS:
        raise Refused(f"too many parts: over the limit of {formats.MAX_PARTS:,} in one file")
