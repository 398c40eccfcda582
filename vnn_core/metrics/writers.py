"""The files that SHREC's and PSB's own evaluators read."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.ranking import Distances, distance_rows
from vnn_core.metrics.shrec_lists import ranked_lists

_SHREC_NUMBER = re.compile(r"(?:.*/)?(?:model_)?([0-9]{6})(?:\.\w+)?")
_PSB_NUMBER = re.compile(r"(?:.*/)?m?([0-9]+)(?:\.\w+)?")
# What would leave the folder, hide the file, split a line, or be refused by some file system.
_UNSAFE = re.compile(r'^\.|\.$|[%/\\:*?"<>|\s\x00-\x1f]')
_LONGEST_FILE_NAME = 255  # bytes


def write_ranked_lists(
    folder: Location, distances: Distances, ids: Sequence[str], lengths: np.ndarray | None = None
) -> None:
    """Write SHREC's files: one per shape, named by its id, of `<id> <distance>` lines."""
    names = _official_numbers(ids, _SHREC_NUMBER) or [_escaped(name) for name in ids]
    if len(set(names)) < len(names):
        raise VnnError("ranked lists need an id of its own for each shape")
    for name in names:
        if not 0 < len(name.encode()) <= _LONGEST_FILE_NAME:
            raise VnnError(f"the id {name!r} cannot name a file: it is empty or too long")
    for name, (found, apart) in zip(names, ranked_lists(distances, len(ids), lengths), strict=True):
        pairs = zip(found.tolist(), apart.tolist(), strict=True)
        lines = [f"{names[index]} {distance:.7g}\n" for index, distance in pairs]
        (folder / name).write_bytes("".join(lines).encode())


def write_matrix(file: Location, distances: Distances, count: int) -> None:
    """Write PSB's `.matrix`. The shapes must be in the order of the `.cla` that goes with it."""
    if not file.is_s3:
        Path(file.parent.path).mkdir(parents=True, exist_ok=True)
    stream = file.filesystem.open_output_stream(file.path, compression=None, buffer_size=1 << 20)
    try:
        with stream:
            for row in distance_rows(distances, count, count):
                stream.write(row.astype("<f4").tobytes())
    except BaseException:
        file.filesystem.delete_file(file.path)  # psbTable would read a short file unawares
        raise


def write_cla(file: Location, ids: Sequence[str], labels: Sequence[str | None]) -> None:
    """Write the `.cla` for a `.matrix` of these shapes, which must be grouped by label."""
    numbers = _official_numbers(ids, _PSB_NUMBER) or [str(row) for row in range(len(ids))]
    classes: dict[str, list[str]] = {}
    for label, rows in groupby(range(len(labels)), labels.__getitem__):
        name = _escaped(label) if label else "-1"
        name = "%30" if name == "0" else name  # "0" is the root's name
        if name in classes:
            raise VnnError(f"a .cla needs shapes grouped by label, and {label!r} is scattered")
        classes[name] = [numbers[row] for row in rows]
    lines = ["PSB 1", f"{len(classes)} {len(ids)}"]
    for name, members in classes.items():
        lines += ["", f"{name} 0 {len(members)}", *members]
    file.write_bytes("\n".join([*lines, ""]).encode())


def _official_numbers(ids: Sequence[str], pattern: re.Pattern[str]) -> list[str] | None:
    """The benchmark's own model numbers, if each id holds a different one."""
    numbers = [match[1] for match in map(pattern.fullmatch, ids) if match]
    return numbers if len(set(map(int, numbers))) == len(ids) else None


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0], safe="").replace(".", "%2E"), text)
