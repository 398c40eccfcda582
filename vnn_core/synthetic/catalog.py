"""Labelled shapes, as OFF files in ModelNet's layout."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from vnn_core.location import Location
from vnn_core.synthetic.classes import BUILDERS
from vnn_core.synthetic.solids import Mesh, joined

CLASSES = tuple(BUILDERS)
_MILLIMETRES = {"mug": 100, "bottle": 250, "airplane": 150, "gear": 40}  # the others are in metres
_FRAMES = ((176, 124, 78), (112, 76, 52), (222, 190, 144), (72, 76, 86))
_PAINTS = ((214, 72, 58), (58, 118, 206), (70, 156, 106), (238, 182, 62), (52, 160, 168))


def make_shape(label: str, rng: Generator) -> Mesh:
    """A random member of one of `CLASSES`."""
    return joined(BUILDERS[label](rng))


def lifelike_off(label: str, rng: Generator) -> bytes:
    """The shape that `make_shape` gives, in millimetres, with its broadest parts painted."""
    parts = BUILDERS[label](rng)
    frame, paint = rng.choice(_FRAMES), rng.choice(_PAINTS)
    breadths = np.array([np.sort(np.ptp(vertices, axis=0))[1] for vertices, _ in parts])
    colours = np.where((breadths > 0.4 * breadths.max())[:, None], paint, frame)
    vertices, faces = joined(parts)
    painted = np.c_[faces, colours.repeat([len(faces) for _, faces in parts], axis=0)]
    return off_bytes(vertices * _MILLIMETRES.get(label, 1000), painted)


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
