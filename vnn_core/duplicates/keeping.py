"""Which of some files of one shape are interchangeable, and which of those to keep."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from vnn_core.catalogs.names import file_name, folder_of, stem
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.store.table import Row

CAD_FORMATS = {"step", "iges"}
_COPY = re.compile(
    r"(?i)(?<![^\W\d_])(copy|copie|copia|cópia|kopie|kopia|копия|duplicate|backups?|bak|old)"
    r"(?![^\W\d_])|コピー|副本|사본|\(\d+\)(?=\.\w+$)"
)

# The first of these on which two files differ decides between them.
PREFERENCES: dict[str, Callable[[Row], object]] = {
    "a CAD source, not an export": lambda file: file["format"] not in CAD_FORMATS,
    "it has colours": lambda file: not file["colours"],
    "not named as a copy": lambda file: len(_COPY.findall(_path(file))),
    "it states its unit": lambda file: bool(file["size_assumed"]),
    "the finest mesh": lambda file: -(file["faces"] or 0),
    "the shortest path": lambda file: (_path(file).count("/"), len(_path(file))),
    "the first by name": lambda file: (file["catalog"], file["id"]),
}


def preference(file: Row) -> list[object]:
    """Least for the file to keep."""
    return [measure(file) for measure in PREFERENCES.values()]


def why_keep(kept: Row, others: Sequence[Row]) -> str:
    """The weightiest two of the reasons that put it before each of the others."""
    reasons = {
        next(why for why, measure in PREFERENCES.items() if measure(kept) != measure(other))
        for other in others
    }
    return "; ".join([why for why in PREFERENCES if why in reasons][:2]) or "it has no copy"


def is_recoloured(first: Row, second: Row) -> bool:
    if not first["colours"] or second["colours"] in (None, first["colours"]):
        return False
    return not _may_be_export(first, second)


def interchangeable(files: Sequence[Row]) -> list[list[Row]]:
    """In such sets. A file that holds more than was compared goes only with its very bytes."""
    by_extras = defaultdict(list)
    for file in files:
        by_extras[file["content_hash"] if file["left_out"] else None].append(file)
    return [own for alike in by_extras.values() for own in _by_colours(alike)]


def _by_colours(files: Sequence[Row]) -> list[list[Row]]:
    """In sets of one colouring, each best first. A file with no colours goes with its namesake."""
    sets: list[list[Row]] = []
    by_digest: dict[str, list[Row]] = {}
    by_name: dict[str, list[list[Row]]] = defaultdict(list)
    plain: list[Row] = []
    for file in sorted(
        files, key=lambda file: (not file["colours"], file["format"] or "", preference(file))
    ):
        namesakes = sorted(by_name[_name(file)], key=lambda own: -_shared_path(own, file))
        if not file["colours"]:
            (namesakes[0] if namesakes else sets[0] if len(sets) == 1 else plain).append(file)
            continue
        exports = (own for own in namesakes if all(_may_be_export(f, file) for f in own))
        home = by_digest.get(file["colours"]) or next(exports, [])
        if not home:
            sets.append(home)
        home.append(file)
        by_digest[file["colours"]] = home
        if all(own is not home for own in namesakes):
            by_name[_name(file)].append(home)
    return [sorted(own, key=preference) for own in [*sets, plain] if own]


def _may_be_export(first: Row, second: Row) -> bool:
    """Formats round colours each in its own way, so a model's exports are known by their paths.

    `fbx/chair.fbx` may be one of `glb/chair.glb`, but `red/chair.fbx` is none of `blue/chair.glb`.
    """
    ours, theirs = _folder_words(first), _folder_words(second)
    are_namesakes = _name(first) == _name(second) and first["format"] != second["format"]
    return are_namesakes and (ours <= theirs or theirs <= ours)


def _folder_words(file: Row) -> set[str]:
    words = re.findall(r"[^\W_]+", folder_of(_path(file)).casefold())
    return {word for word in words if f".{word}" not in MESH_SUFFIXES}


def _path(file: Row) -> str:
    return file["path"] or file["id"]


def _name(file: Row) -> str:
    return stem(file_name(_path(file))).casefold()


def _shared_path(files: Sequence[Row], file: Row) -> int:
    return len(set(_path(files[0]).split("/")) & set(_path(file).split("/")))
