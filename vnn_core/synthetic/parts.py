"""An engineer's parts library, and files to ask it about. All are in millimetres."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import trimesh
from manifold3d import Manifold
from trimesh.transformations import euler_matrix, translation_matrix


class Thread(NamedTuple):
    head: float  # a cap screw's diameter there
    socket: float  # across the flats
    nut: float  # across the flats
    washer: float  # its outer diameter


THREADS = {
    4: Thread(7, 3, 7, 9),
    5: Thread(8.5, 4, 8, 10),
    6: Thread(10, 5, 10, 12),
    8: Thread(13, 6, 13, 16),
}
SCREW_LENGTHS = {4: (12, 20), 5: (12, 16, 20, 25, 30), 6: (20, 30)}
SIDES = 32  # of a circle


def part_files() -> Iterator[tuple[str, bytes]]:
    """Paths and contents: the library with its spreadsheet, two queries and a delivery."""
    rows = ["path,part_number,material"]
    for number, (path, material, data) in enumerate(_library(), 1001):
        rows.append(f"{path},PN-{number},{material}")
        yield f"parts/{path}", data
    yield "parts/parts.csv", "\n".join([*rows, ""]).encode()
    yield "new_screw.stl", _stl(_turned(_screw(5, 20, sides=48)))
    yield "bracket_40_rev_b.stl", _stl(_revised_bracket())
    delivery = _screw(6, 30, sides=48), _nut(5), _bracket(40).scale(1.5), _screw(8, 20)
    for number, solid in enumerate(delivery, 1):
        yield f"delivery/item_{number}.stl", _stl(_turned(solid))


def as_trimesh(solid: Manifold) -> trimesh.Trimesh:
    mesh = solid.to_mesh()
    return trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False)


def _library() -> Iterator[tuple[str, str, bytes]]:
    """Each file's path, material and content."""
    for size, lengths in SCREW_LENGTHS.items():
        for length in lengths:
            yield f"screws/cap_screw_M{size}x{length}.stl", "steel", _stl(_screw(size, length))
        yield f"nuts/hex_nut_M{size}.stl", "steel", _stl(_nut(size))
        yield f"washers/washer_M{size}.stl", "brass", _stl(_washer(size))
    for size in (30, 40, 50):
        yield f"brackets/bracket_{size}.stl", "aluminium", _stl(_bracket(size))
    yield "projects/shaft_support.3mf", "", _shaft_support().export(file_type="3mf")
    yield "projects/corner_piece.stl", "aluminium", _stl(_turned(_bracket(40)))


def _disc(diameter: float, bottom: float, top: float, sides: int = SIDES) -> Manifold:
    return Manifold.cylinder(top - bottom, diameter / 2, quality=sides).translate((0, 0, bottom))


def _hexagon(flats: float, bottom: float, top: float) -> Manifold:
    return _disc(flats * 2 / 3**0.5, bottom, top, 6)


def _chamfered(diameter: float, bottom: float, top: float, sides: int = SIDES) -> Manifold:
    edge = 0.07 * diameter
    wide = _disc(diameter, bottom + edge, top - edge, sides)
    return Manifold.batch_hull([wide, _disc(diameter - 2 * edge, bottom, top, sides)])


def _screw(size: int, length: float, sides: int = SIDES) -> Manifold:
    """A cap screw, whose head stands on z = 0."""
    thread = THREADS[size]
    blank = _chamfered(thread.head, 0, size, sides) + _chamfered(size, -length, 1, sides)
    return blank - _hexagon(thread.socket, 0.4 * size, 2 * size)


def _nut(size: int) -> Manifold:
    flats, height = THREADS[size].nut, 0.8 * size
    blank = _hexagon(flats, -1, 2 * size) ^ _chamfered(1.16 * flats, 0, height)
    return blank - _disc(size, -1, 2 * size)


def _washer(size: int) -> Manifold:
    return _disc(THREADS[size].washer, 0, size / 5) - _disc(size + 0.3, -1, size)


def _drilled(solid: Manifold, *places: float) -> Manifold:
    """With a pair of holes for M5 screws at each x."""
    for x in places:
        for y in (-10, 10):
            solid -= _disc(5.5, -10, 10).translate((x, y, 0))
    return solid


def _bracket(size: float, bore: float = 12) -> Manifold:
    """A foot along +X with two holes, and an upright with a bore."""
    foot, upright = Manifold.cube((size, 36, 4)), Manifold.cube((4, 36, size))
    shaft = _disc(bore, -1, 5).rotate((0, 90, 0)).translate((0, 0, size - 12))
    return _drilled((foot + upright).translate((0, -18, 0)) - shaft, size - 10)


def _revised_bracket() -> Manifold:
    """With a wider bore, and a rib."""
    rib = Manifold.batch_hull([Manifold.cube((18, 4, 4)), Manifold.cube((4, 4, 18))])
    return _bracket(40, bore=16) + rib.translate((0, -2, 0))


def _shaft_support() -> trimesh.Scene:
    """Two brackets, back to back, screwed to a plate."""
    plate = _drilled(Manifold.cube((140, 50, 6)).translate((-70, -25, -6)), -50, 50)
    holes = [(x, y) for x in (-50, 50) for y in (-10, 10)]
    facing_back = euler_matrix(0, 0, math.pi)
    brackets = [translation_matrix((20, 0, 0)), translation_matrix((-20, 0, 0)) @ facing_back]
    placed = {"base plate": (plate, [translation_matrix((0, 0, 0))])}
    placed["bracket"] = _bracket(40), brackets
    fasteners = ("screw", _screw(5, 20), 5), ("washer", _washer(5), 4), ("nut", _nut(5), -10)
    for name, solid, z in fasteners:
        placed[name] = solid, [translation_matrix((x, y, z)) for x, y in holes]
    scene = trimesh.Scene()
    for name, (solid, matrices) in placed.items():
        scene.geometry[name] = as_trimesh(solid)
        for number, matrix in enumerate(matrices, 1):
            scene.graph.update(f"{name} {number}", matrix=matrix, geometry=name)
    return scene


def _turned(solid: Manifold) -> Manifold:
    return solid.rotate((35, 110, 20)).translate((120, -45, 30))


def _stl(solid: Manifold) -> bytes:
    return trimesh.exchange.stl.export_stl(as_trimesh(solid))
