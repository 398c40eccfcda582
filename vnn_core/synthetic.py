"""A generated catalog of varied shapes, for the demo and tests. +Z is up; all stand on z = 0."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from vnn_core.location import Location

Mesh = tuple[np.ndarray, np.ndarray]  # vertices (n, 3) and triangles (m, 3)
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def _loft(rings: ArrayLike) -> Mesh:
    """Join rings of equal length, (rings, points, 3), and cap both ends at their centres."""
    rings = np.asarray(rings, dtype=np.float64)
    count, points, _ = rings.shape
    here = np.arange(count * points).reshape(count, points)
    beside = np.roll(here, -1, axis=1)
    bottom, top = np.full(points, here.size), np.full(points, here.size + 1)
    triangles = [
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (bottom, beside[0], here[0]),
        (top, here[-1], beside[-1]),
    ]
    vertices = np.vstack([rings.reshape(-1, 3), rings[[0, -1]].mean(axis=1)])
    return vertices, np.vstack([np.stack(t, axis=-1).reshape(-1, 3) for t in triangles])


def _box(x: float, y: float, z: float, width: float, depth: float, height: float) -> Mesh:
    """A box whose underside is centred on (x, y, z)."""
    outline = CORNERS * (width / 2, depth / 2) + (x, y)
    return _loft([np.c_[outline, np.full(4, level)] for level in (z, z + height)])


def _circle(points: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.c_[np.cos(angles), np.sin(angles), np.zeros(points)]


def _lathe(profile: Sequence[tuple[float, float]], sides: int = 20) -> Mesh:
    """Turn (radius, height) pairs about the Z axis."""
    return _loft([_circle(sides) * radius + (0, 0, z) for radius, z in profile])


def _rod(start: ArrayLike, end: ArrayLike, radius: float, sides: int = 8) -> Mesh:
    along = np.subtract(end, start)
    across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
    frame = np.array([across, np.cross(along, across), along], dtype=np.float64)
    ring = radius * _circle(sides) @ (frame / np.linalg.norm(frame, axis=1, keepdims=True))
    return _loft([ring + start, ring + end])


def _legs(rng: Generator, width: float, depth: float, height: float) -> list[Mesh]:
    """Four legs, or a column on a star of feet."""
    radius = rng.uniform(0.015, 0.035)
    if rng.random() < 0.25:
        feet = _circle(int(rng.integers(3, 6))) * min(width, depth) * 0.55
        column = _rod((0, 0, 0.05), (0, 0, height), 1.5 * radius)
        return [column, *(_rod((0, 0, 0.08), foot, radius) for foot in feet)]
    splay, sides = rng.uniform(1, 1.2), int(rng.choice([4, 10]))
    tops = CORNERS * (width, depth) * rng.uniform(0.38, 0.45)
    return [_rod((*top * splay, 0), (*top, height), radius, sides) for top in tops]


def _chair(rng: Generator) -> list[Mesh]:
    width, depth, seat, back = rng.uniform((0.4, 0.4, 0.35, 0.35), (0.6, 0.55, 0.55, 0.7))
    rear, lean = depth / 2 - 0.02, rng.uniform(0, 0.12)
    parts = [*_legs(rng, width, depth, seat)]
    parts.append(_box(0, 0, seat, width, depth, rng.uniform(0.03, 0.09)))
    for x in np.linspace(-0.45, 0.45, rng.integers(2, 7)) * width:
        parts.append(_rod((x, rear, seat), (x, rear + lean, seat + back), 0.016))
    panel = back * rng.uniform(0.15, 0.8)
    parts.append(_box(0, rear + lean, seat + back - panel, width, 0.05, panel))
    if rng.random() < 0.4:
        for x in (-width / 2, width / 2):
            parts.append(_box(x, 0, seat + 0.22, 0.05, depth, 0.03))
            parts.append(_box(x, -0.4 * depth, seat, 0.03, 0.03, 0.22))
    return parts


def _table(rng: Generator) -> list[Mesh]:
    width, depth, height, top = rng.uniform((0.9, 0.6, 0.4, 0.03), (1.8, 1.0, 0.8, 0.08))
    if rng.random() < 0.3:
        disc = _lathe([(0.7 * depth, height), (0.7 * depth, height + top)], 28)
        return [disc, *_legs(rng, depth, depth, height)]
    parts = [_box(0, 0, height, width, depth, top), *_legs(rng, width, depth, height)]
    if rng.random() < 0.35:
        parts.append(_box(0, 0, 0.3 * height, 0.85 * width, 0.85 * depth, 0.025))
    return parts


def _lamp(rng: Generator) -> list[Mesh]:
    base, height, shade, drop = rng.uniform((0.1, 0.4, 0.14, 0.15), (0.2, 1.4, 0.3, 0.35))
    reach = rng.uniform(0.2, 0.4) if rng.random() < 0.35 else 0.0
    elbow = (-reach / 2, 0, 0.6 * height)
    cone, faces = _lathe([(shade, -0.3 * drop), (shade * rng.uniform(0.2, 0.9), 0.7 * drop)])
    return [
        _lathe([(base, 0), (base, 0.025), (0.02, rng.uniform(0.04, 0.2))]),
        _rod((0, 0, 0.02), elbow, 0.015),
        _rod(elbow, (reach, 0, height), 0.015),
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
    handle = [_rod(path[i], path[i + 1], thickness) for i in range(len(path) - 1)]
    return [_lathe(outside + inside), *handle]


def _bottle(rng: Generator) -> list[Mesh]:
    radius, body, shoulder, neck = rng.uniform((0.14, 0.45, 0.08, 0.08), (0.28, 0.9, 0.35, 0.4))
    mouth, waist = radius * rng.uniform(0.25, 0.45), radius * rng.uniform(0.8, 1.1)
    top = body + shoulder + neck
    profile = [(0.9 * radius, 0), (radius, 0.04), (waist, body / 2), (radius, body)]
    profile += [(0.75 * radius, body + shoulder / 2), (mouth, body + shoulder), (mouth, top)]
    profile += [(1.25 * mouth, top), (1.25 * mouth, top + 0.05)]
    return [_lathe(profile, int(rng.choice([6, 20, 20])))]


def _shelf(rng: Generator) -> list[Mesh]:
    width, depth, height, board = rng.uniform((0.6, 0.25, 1.0, 0.02), (1.5, 0.45, 2.0, 0.05))
    levels = np.linspace(0, height - board, rng.integers(3, 8))
    parts = [_box(0, 0, z, width, depth, board) for z in levels]
    for x in np.linspace(-width / 2, width / 2, rng.integers(2, 5)):
        parts.append(_box(x, 0, 0, board, depth, height))
    if rng.random() < 0.5:
        parts.append(_box(0, depth / 2, 0, width, 0.01, height))
    return parts


def _wing(root_y: float, chord: float, tip: ArrayLike, taper: float) -> Mesh:
    """A tapered plate from the fuselage's axis out to the offset `tip`."""
    thickness = np.cross(np.asarray(tip), np.eye(3)[1])
    frame = np.array([(0, chord / 2, 0), -0.012 * thickness / np.linalg.norm(thickness)])
    return _loft(np.add([CORNERS @ frame, CORNERS @ frame * taper + tip], (0, root_y, 0)))


def _airplane(rng: Generator) -> list[Mesh]:
    radius, span, chord, sweep = rng.uniform((0.07, 0.6, 0.25, 0), (0.14, 1.2, 0.6, 0.55))
    taper, lift = rng.uniform(0.25, 0.9), rng.uniform(0, 0.1)
    stations = [(0.15, -1), (0.7, -0.85), (1, -0.6), (1, 0.4), (0.3, 1)]
    body, faces = _lathe([(radius * scale, y) for scale, y in stations], 12)
    parts = [(body[:, [1, 2, 0]], faces), _wing(0.85, 0.25, (0, 0.12, rng.uniform(0.25, 0.4)), 0.5)]
    engines = (0.35, 0.6)[: rng.integers(0, 3)]
    for side in (-1, 1):
        tip = np.array([side * span, sweep, lift])
        parts += [_wing(-0.1, chord, tip, taper), _wing(0.85, 0.2, 0.35 * tip, taper)]
        for x, y, z in np.outer(engines, tip):
            parts.append(_rod((x, y - 0.35, z - 0.05), (x, y - 0.1, z - 0.05), 0.05))
    return parts


def _gear(rng: Generator) -> list[Mesh]:
    teeth, thickness = int(rng.integers(8, 25)), rng.uniform(0.1, 0.45)
    root, hub = rng.uniform(0.72, 0.88), rng.uniform(0.15, 0.35)
    outline = _circle(4 * teeth) * np.tile([root, root, 1, 1], teeth)[:, None]
    bevel = rng.choice([1, 1, 0.8])
    wheel = _loft([outline, outline * bevel + (0, 0, thickness)])
    top, bore = thickness + rng.uniform(0.05, 0.4), 0.6 * hub
    return [wheel, _lathe([(hub, thickness), (hub, top), (bore, top), (bore, thickness)])]


_BUILDERS: dict[str, Callable[[Generator], list[Mesh]]] = {
    "chair": _chair,
    "table": _table,
    "lamp": _lamp,
    "mug": _mug,
    "bottle": _bottle,
    "shelf": _shelf,
    "airplane": _airplane,
    "gear": _gear,
}
CLASSES = tuple(_BUILDERS)
_MILLIMETRES = {"mug": 100, "bottle": 250, "airplane": 150, "gear": 40}  # the others are in metres
_FRAMES = ((176, 124, 78), (112, 76, 52), (222, 190, 144), (72, 76, 86))
_PAINTS = ((214, 72, 58), (58, 118, 206), (70, 156, 106), (238, 182, 62), (52, 160, 168))


def make_shape(label: str, rng: Generator) -> Mesh:
    """A random member of one of `CLASSES`."""
    return _joined(_BUILDERS[label](rng))


def lifelike_off(label: str, rng: Generator) -> bytes:
    """The shape that `make_shape` gives, in millimetres, with its broadest parts painted."""
    parts = _BUILDERS[label](rng)
    frame, paint = rng.choice(_FRAMES), rng.choice(_PAINTS)
    breadths = np.array([np.sort(np.ptp(vertices, axis=0))[1] for vertices, _ in parts])
    colours = np.where((breadths > 0.4 * breadths.max())[:, None], paint, frame)
    vertices, faces = _joined(parts)
    painted = np.c_[faces, colours.repeat([len(faces) for _, faces in parts], axis=0)]
    return off_bytes(vertices * _MILLIMETRES.get(label, 1000), painted)


def _joined(parts: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in parts[:-1]])
    vertices = np.vstack([vertices for vertices, _ in parts])
    faces = np.vstack([faces + start for (_, faces), start in zip(parts, starts, strict=True)])
    vertices[:, 2] -= vertices[:, 2].min()
    return vertices.astype(np.float32), faces.astype(np.int32)


def off_bytes(vertices: np.ndarray, faces: np.ndarray) -> bytes:
    """A face is three corners, and perhaps its colour."""
    lines = ["OFF", f"{len(vertices)} {len(faces)} 0"]
    lines += [f"{x:.9g} {y:.9g} {z:.9g}" for x, y, z in vertices.tolist()]
    lines += [" ".join(map(str, [3, *face])) for face in faces.tolist()]
    return "\n".join([*lines, ""]).encode()


def write_catalog(
    folder: Location,
    per_class: int = 16,
    classes: Sequence[str] = CLASSES,
    seed: int = 0,
    lifelike: bool = False,
) -> int:
    """Write `<class>/<train|test>/<class>_0001.off` and so on, every fourth as test; count them.

    A file depends only on its class, its number and the seed.
    """
    for label in classes:
        for number in range(1, per_class + 1):
            rng = np.random.default_rng([seed, zlib.crc32(label.encode()), number])
            split = "train" if number % 4 else "test"
            file = folder / f"{label}/{split}/{label}_{number:04d}.off"
            data = lifelike_off(label, rng) if lifelike else off_bytes(*make_shape(label, rng))
            file.write_bytes(data)
    return per_class * len(classes)
