"""Group ready-made view images, such as `name_001.png` to `name_012.png`, into shapes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from vnn_core.catalogs.names import file_name, folder_of, stem
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.text import counted

_VIEW_NAME = re.compile(r"(.+)_v?([0-9]{1,3})")
_FEWEST_VIEWS = 3
_FEWEST_VIEWS_AMONG_MESHES = 12


def view_sets(images: Iterable[str], meshes: Sequence[str]) -> list[ShapeRecord]:
    """The shapes that these images show, unless they are textures or previews of meshes."""
    mesh_folders = {folder_of(path) for path in meshes}
    sets: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for path in images:
        folder, match = folder_of(path), _VIEW_NAME.fullmatch(stem(path))
        if match and mesh_folders.isdisjoint((folder, folder_of(folder))):
            has_own_folder = file_name(folder) == match[1]
            shape_id = folder if has_own_folder else f"{folder}/{match[1]}".removeprefix("/")
            sets[shape_id].append((int(match[2]), path))
    numberings = Counter(_numbers(views) for views in sets.values())
    runs = [numbers for numbers in numberings if _is_run(numbers)]
    usual = max(runs, key=lambda numbers: (numberings[numbers], len(numbers)), default=None)
    if meshes:
        if not usual or len(usual) < _FEWEST_VIEWS_AMONG_MESHES or numberings[usual] <= len(meshes):
            return []
    elif usual is None:
        return []
    return [
        ShapeRecord(id, tuple(path for _, path in sorted(views)), error=_fault(views, usual))
        for id, views in sets.items()
    ]


def _numbers(views: list[tuple[int, str]]) -> tuple[int, ...]:
    return tuple(sorted(number for number, _ in views))


def _is_run(numbers: tuple[int, ...]) -> bool:
    first, count = numbers[0], len(numbers)
    return count >= _FEWEST_VIEWS and first <= 1 and numbers == tuple(range(first, first + count))


def _fault(views: list[tuple[int, str]], usual: tuple[int, ...]) -> str | None:
    numbers = _numbers(views)
    if len(numbers) == len(usual) and _is_run(numbers):
        return None
    if missing := sorted(set(usual) - set(numbers)):
        return f"incomplete set of views: no view {', '.join(map(str, missing))}"
    return f"{counted(len(numbers), 'view image[s]')} where the other shapes have {len(usual)}"
