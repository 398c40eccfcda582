"""Eight classes of things. Each builder gives the pieces of a random member, with +Z up."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from vnn_core.synthetic.solids import CORNERS, Mesh, box, circle, lathe, loft, rod


def _legs(rng: Generator, width: float, depth: float, height: float) -> list[Mesh]:
    """Four legs, or a column on a star of feet."""
    radius = rng.uniform(0.015, 0.035)
    if rng.random() < 0.25:
        feet = circle(int(rng.integers(3, 6))) * min(width, depth) * 0.55
        column = rod((0, 0, 0.05), (0, 0, height), 1.5 * radius)
        return [column, *(rod((0, 0, 0.08), foot, radius) for foot in feet)]
    splay, sides = rng.uniform(1, 1.2), int(rng.choice([4, 10]))
    tops = CORNERS * (width, depth) * rng.uniform(0.38, 0.45)
    return [rod((*top * splay, 0), (*top, height), radius, sides) for top in tops]


def _chair(rng: Generator) -> list[Mesh]:
    width, depth, seat, back = rng.uniform((0.4, 0.4, 0.35, 0.35), (0.6, 0.55, 0.55, 0.7))
    rear, lean = depth / 2 - 0.02, rng.uniform(0, 0.12)
    parts = [*_legs(rng, width, depth, seat)]
    parts.append(box(0, 0, seat, width, depth, rng.uniform(0.03, 0.09)))
    for x in np.linspace(-0.45, 0.45, rng.integers(2, 7)) * width:
        parts.append(rod((x, rear, seat), (x, rear + lean, seat + back), 0.016))
    panel = back * rng.uniform(0.15, 0.8)
    parts.append(box(0, rear + lean, seat + back - panel, width, 0.05, panel))
    if rng.random() < 0.4:
        for x in (-width / 2, width / 2):
            parts.append(box(x, 0, seat + 0.22, 0.05, depth, 0.03))
            parts.append(box(x, -0.4 * depth, seat, 0.03, 0.03, 0.22))
    return parts


def _table(rng: Generator) -> list[Mesh]:
    width, depth, height, top = rng.uniform((0.9, 0.6, 0.4, 0.03), (1.8, 1.0, 0.8, 0.08))
    if rng.random() < 0.3:
        disc = lathe([(0.7 * depth, height), (0.7 * depth, height + top)], 28)
        return [disc, *_legs(rng, depth, depth, height)]
    parts = [box(0, 0, height, width, depth, top), *_legs(rng, width, depth, height)]
    if rng.random() < 0.35:
        parts.append(box(0, 0, 0.3 * height, 0.85 * width, 0.85 * depth, 0.025))
    return parts


def _lamp(rng: Generator) -> list[Mesh]:
    base, height, shade, drop = rng.uniform((0.1, 0.4, 0.14, 0.15), (0.2, 1.4, 0.3, 0.35))
    reach = rng.uniform(0.2, 0.4) if rng.random() < 0.35 else 0.0
    elbow = (-reach / 2, 0, 0.6 * height)
    cone, faces = lathe([(shade, -0.3 * drop), (shade * rng.uniform(0.2, 0.9), 0.7 * drop)])
    return [
        lathe([(base, 0), (base, 0.025), (0.02, rng.uniform(0.04, 0.2))]),
        rod((0, 0, 0.02), elbow, 0.015),
        rod(elbow, (reach, 0, height), 0.015),
        (np.add(cone, (reach, 0, height)), faces),
    ]


def _mug(rng: Generator) -> list[Mesh]:
    rim, height, taper, grip = rng.uniform((0.35, 0.6, 0.65, 0.25), (0.5, 1.3, 1.05, 0.42))
    foot = rim * taper
    belly = (foot + rim) / 2 * rng.uniform(1, 1.15)
    outside = [(foot, 0), (belly, height / 2), (rim, height)]
    inside = [(radius - 0.04, max(z, 0.06)) for radius, z in reversed(outside)]
    turn = np.linspace(0, np.pi, rng.choice([4, 9]))
    z = height * (0.5 + 0.3 * np.cos(turn))
    wall = np.interp(z, [0, height / 2, height], [foot, belly, rim])
    path = np.c_[wall + grip * np.sin(turn), np.zeros_like(z), z]
    thickness = rng.uniform(0.03, 0.06)
    handle = [rod(path[i], path[i + 1], thickness) for i in range(len(path) - 1)]
    return [lathe(outside + inside), *handle]


def _bottle(rng: Generator) -> list[Mesh]:
    radius, body, shoulder, neck = rng.uniform((0.14, 0.45, 0.08, 0.08), (0.28, 0.9, 0.35, 0.4))
    mouth, waist = radius * rng.uniform(0.25, 0.45), radius * rng.uniform(0.8, 1.1)
    top = body + shoulder + neck
    profile = [(0.9 * radius, 0), (radius, 0.04), (waist, body / 2), (radius, body)]
    profile += [(0.75 * radius, body + shoulder / 2), (mouth, body + shoulder), (mouth, top)]
    profile += [(1.25 * mouth, top), (1.25 * mouth, top + 0.05)]
    return [lathe(profile, int(rng.choice([6, 20, 20])))]


def _shelf(rng: Generator) -> list[Mesh]:
    width, depth, height, board = rng.uniform((0.6, 0.25, 1.0, 0.02), (1.5, 0.45, 2.0, 0.05))
    levels = np.linspace(0, height - board, rng.integers(3, 8))
    parts = [box(0, 0, z, width, depth, board) for z in levels]
    for x in np.linspace(-width / 2, width / 2, rng.integers(2, 5)):
        parts.append(box(x, 0, 0, board, depth, height))
    if rng.random() < 0.5:
        parts.append(box(0, depth / 2, 0, width, 0.01, height))
    return parts


def _wing(root_y: float, chord: float, tip: ArrayLike, taper: float) -> Mesh:
    """A tapered plate from the fuselage's axis out to the offset `tip`."""
    thickness = np.cross(np.asarray(tip), np.eye(3)[1])
    frame = np.array([(0, chord / 2, 0), -0.012 * thickness / np.linalg.norm(thickness)])
    return loft(np.add([CORNERS @ frame, CORNERS @ frame * taper + tip], (0, root_y, 0)))


def _airplane(rng: Generator) -> list[Mesh]:
    radius, span, chord, sweep = rng.uniform((0.07, 0.6, 0.25, 0), (0.14, 1.2, 0.6, 0.55))
    taper, lift = rng.uniform(0.25, 0.9), rng.uniform(0, 0.1)
    stations = [(0.15, -1), (0.7, -0.85), (1, -0.6), (1, 0.4), (0.3, 1)]
    body, faces = lathe([(radius * scale, y) for scale, y in stations], 12)
    parts = [(body[:, [1, 2, 0]], faces), _wing(0.85, 0.25, (0, 0.12, rng.uniform(0.25, 0.4)), 0.5)]
    engines = (0.35, 0.6)[: rng.integers(0, 3)]
    for side in (-1, 1):
        tip = np.array([side * span, sweep, lift])
        parts += [_wing(-0.1, chord, tip, taper), _wing(0.85, 0.2, 0.35 * tip, taper)]
        for x, y, z in np.outer(engines, tip):
            parts.append(rod((x, y - 0.35, z - 0.05), (x, y - 0.1, z - 0.05), 0.05))
    return parts


def _gear(rng: Generator) -> list[Mesh]:
    teeth, thickness = int(rng.integers(8, 25)), rng.uniform(0.1, 0.45)
    root, hub = rng.uniform(0.72, 0.88), rng.uniform(0.15, 0.35)
    outline = circle(4 * teeth) * np.tile([root, root, 1, 1], teeth)[:, None]
    bevel = rng.choice([1, 1, 0.8])
    wheel = loft([outline, outline * bevel + (0, 0, thickness)])
    top, bore = thickness + rng.uniform(0.05, 0.4), 0.6 * hub
    return [wheel, lathe([(hub, thickness), (hub, top), (bore, top), (bore, thickness)])]


BUILDERS: dict[str, Callable[[Generator], list[Mesh]]] = {
    "chair": _chair,
    "table": _table,
    "lamp": _lamp,
    "mug": _mug,
    "bottle": _bottle,
    "shelf": _shelf,
    "airplane": _airplane,
    "gear": _gear,
}
