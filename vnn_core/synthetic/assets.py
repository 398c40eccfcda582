"""A librarian's coloured models, and one to ask about. Their files are in metres, with +Y up."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import trimesh
from manifold3d import Manifold
from trimesh.exchange.obj import export_obj

from vnn_core.synthetic.parts import as_trimesh

Colour = tuple[int, int, int]
Triple = tuple[float, float, float]
Pieces = list[tuple[Manifold, Colour]]  # with +Z up

PAINTS = {
    "blue": (62, 120, 208),
    "green": (72, 160, 108),
    "red": (218, 70, 58),
    "yellow": (242, 188, 60),
}
CRIMSON, OAK, CREAM, CLAY = (176, 40, 52), (190, 140, 88), (246, 228, 186), (204, 112, 72)


def asset_files() -> Iterator[tuple[str, bytes]]:
    """Paths and contents. Every model is a GLB file, and the seats are OBJ files as well."""
    seats = {f"armchair_{name}": _sofa(1, paint) for name, paint in PAINTS.items()}
    seats |= {"sofa_green": _sofa(2, PAINTS["green"]), "long_sofa_blue": _sofa(3, PAINTS["blue"])}
    others = {
        "seating/bar_stool_red": _stool(0.72, 0.17, PAINTS["red"]),
        "seating/footstool_yellow": _stool(0.3, 0.24, PAINTS["yellow"]),
        "decor/floor_lamp": _floor_lamp(),
        "decor/potted_cactus": _cactus(),
    }
    for name, pieces in seats.items():
        yield f"assets/seating/{name}.glb", _glb(pieces)
        yield f"assets/seating/{name}.obj", export_obj(_mesh(pieces), header=None).encode()
    for name, pieces in others.items():
        yield f"assets/{name}.glb", _glb(pieces)
    yield "new_armchair.glb", _glb(_sofa(1, CRIMSON))


def _rounded(radius: float, *centres: Triple) -> Manifold:
    """The hull of balls at these centres."""
    return Manifold.batch_hull([Manifold.sphere(radius, 16).translate(at) for at in centres])


def _cushion(low: Triple, high: Triple, radius: float = 0.05) -> Manifold:
    x, y, z = ((start + radius, end - radius) for start, end in zip(low, high, strict=True))
    return _rounded(radius, *product(x, y, z))


def _cone(bottom: float, top: float, low_radius: float, high_radius: float) -> Manifold:
    return Manifold.cylinder(top - bottom, low_radius, high_radius, 32).translate((0, 0, bottom))


def _legs(count: int, height: float, top: float, foot: float) -> Pieces:
    """Splayed from a circle of radius `top` to one of radius `foot`."""
    leg = _rounded(0.018, (foot, 0, 0.018), (top, 0, height))
    return [(leg.rotate((0, 0, 360 * turn / count)), OAK) for turn in range(count)]


def _sofa(seats: int, paint: Colour) -> Pieces:
    half = 0.3 * seats
    soft = [_cushion((-half, -0.38, 0.16), (half, 0.38, 0.32), 0.03)]
    soft += [_cushion((-half - 0.04, 0.26, 0.16), (half + 0.04, 0.42, 0.8))]
    soft += [_cushion((x, -0.4, 0.16), (x + 0.15, 0.38, 0.62)) for x in (-half - 0.15, half)]
    for x in np.linspace(-half, half, seats, endpoint=False).tolist():
        soft += [_cushion((x, -0.42, 0.31), (x + 0.6, 0.24, 0.46))]
        soft += [_cushion((x, 0.12, 0.44), (x + 0.6, 0.3, 0.88), 0.07)]
    pillow = _cushion((-0.15, -0.05, 0), (0.15, 0.05, 0.28), 0.045).rotate((-18, 0, 0))
    corners = product((-half - 0.06, half + 0.06), (-0.32, 0.32))
    return [
        *((solid, paint) for solid in soft),
        (pillow.translate((0.22 - half, 0, 0.45)), CREAM),
        *((_cone(0, 0.18, 0.02, 0.035).translate((x, y, 0)), OAK) for x, y in corners),
    ]


def _stool(height: float, radius: float, paint: Colour) -> Pieces:
    rim = _cone(height + 0.02, height + 0.07, radius, radius)
    seat = Manifold.batch_hull([rim, _cone(height, height + 0.09, radius - 0.03, radius - 0.03)])
    return [(seat, paint), *_legs(4, height, 0.6 * radius, 0.6 * radius + 0.18 * height)]


def _floor_lamp() -> Pieces:
    return [(_cone(1.1, 1.45, 0.26, 0.17), PAINTS["yellow"]), *_legs(3, 1.12, 0.03, 0.3)]


def _cactus() -> Pieces:
    stems = [_rounded(0.06, (0, 0, 0.2), (0, 0, 0.62))]
    for x, z in ((0.14, 0.38), (-0.13, 0.31)):
        stems += [_rounded(0.035, (x, 0, z), end) for end in ((0, 0, z), (x, 0, z + 0.14))]
    pot = _cone(0, 0.18, 0.09, 0.12) + _cone(0.16, 0.21, 0.135, 0.135)
    return [(pot, CLAY), *((stem, PAINTS["green"]) for stem in stems)]


def _mesh(pieces: Pieces, gamma: float = 1) -> trimesh.Trimesh:
    meshes = [as_trimesh(solid.rotate((-90, 0, 0))) for solid, _ in pieces]
    for mesh, (_, colour) in zip(meshes, pieces, strict=True):
        stored = np.round(255 * (np.array(colour) / 255) ** gamma).astype("u1")
        mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=stored)
    return sum(meshes[1:], meshes[0])


def _glb(pieces: Pieces) -> bytes:
    """glTF's colours are linear."""
    return trimesh.exchange.gltf.export_glb(_mesh(pieces, gamma=2.2))
