"""Labels and splits that the names of folders give."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from vnn_core.catalogs.names import common_folder, file_name, folder_of
from vnn_core.catalogs.records import SPLIT_NAMES, ShapeRecord, Split

_ZIP_AS_FOLDER = re.compile(r"\.zip!$", re.IGNORECASE)
_MI3DOR_NAME = re.compile(r"(.+)_(train|test)_\d+(?:\.\w+)?")


class Layout(NamedTuple):
    name: str
    records: list[ShapeRecord]


class _Place(NamedTuple):
    label: str | None = None
    split: Split | None = None


_Places = dict[str, _Place]  # by folder


def benchmark_folders(shapes: list[ShapeRecord]) -> Layout | None:
    """A layout whose folders are known to be classes, if most of the shapes follow it."""
    sizes = Counter(folder_of(shape.id) for shape in shapes)
    readings = [
        (
            name,
            places,
            len(shapes) - sum(sizes[folder] for folder in places if places[folder].split),
        )
        for name, places in (
            ("ModelNet layout (<class>/<split>/)", _class_then_split(sizes)),
            ("<split>/<class>/ layout", _split_then_class(sizes)),
            ("<split>/ layout, without labels", _split_alone(sizes)),
        )
    ]
    # In wrapper/train/chair/, the wrapper is no class: the reading with more classes is right.
    for name, places, strays in sorted(readings, key=lambda reading: -_class_count(reading[1])):
        if 2 * strays < len(shapes):
            outside = f", and {strays:,} outside its splits" if strays else ""
            return Layout(name + outside, _placed(shapes, places))
    return None


def mi3dor_names(shapes: list[ShapeRecord]) -> Layout | None:
    """Sets of views, or photos, called `<class>_<train|test>_<number>`."""
    names = [shape.is_views and _MI3DOR_NAME.fullmatch(file_name(shape.id)) for shape in shapes]
    if 2 * sum(map(bool, names)) <= len(shapes):
        return None
    records = [
        replace(shape, label=name[1], split=SPLIT_NAMES[name[2]]) if name else shape
        for shape, name in zip(shapes, names, strict=True)
    ]
    return Layout("MI3DOR layout (<class>_<split>_<number>)", records)


def folders_as_labels(shapes: list[ShapeRecord]) -> Layout:
    """On the user's word that folders are classes."""
    layouts = filter(None, (benchmark_folders(shapes), _top_folders(shapes)))
    return max(layouts, key=lambda layout: len({r.label for r in layout.records} - {None}))


def _top_folders(shapes: list[ShapeRecord]) -> Layout:
    """The class is the first folder below any that wraps all the shapes."""
    folders = {folder_of(shape.id) for shape in shapes}
    wrapper = common_folder(folders)
    if len(folders) == 1:  # one class
        wrapper = folder_of(wrapper)
    below = {folder: [n for n in folder[len(wrapper) :].split("/") if n] for folder in folders}
    # "train" beside "car" is a class. It is a split only where all its neighbours are.
    tops = {names[0].lower() for names in below.values() if names}
    split_first = len(tops) > 1 and tops <= SPLIT_NAMES.keys()
    places = {}
    for folder, names in below.items():
        split = SPLIT_NAMES[names.pop(0).lower()] if split_first and names else None
        places[folder] = _Place(names[0] if names else None, split)
    return Layout("folders as labels", _placed(shapes, places))


def _placed(shapes: list[ShapeRecord], places: _Places) -> list[ShapeRecord]:
    records = []
    for shape in shapes:
        label, split = places.get(folder_of(shape.id), _Place())
        label = label and unicodedata.normalize("NFC", _ZIP_AS_FOLDER.sub("", label))
        records.append(ShapeRecord(shape.id, shape.paths, label, None, split, None, shape.error))
    return records


def _class_then_split(sizes: Counter[str]) -> _Places:
    places = _around_split(sizes, class_offset=-1)
    if len(set(places.values())) < 2:  # toys/train/ alone holds locomotives
        return {}
    classes = {folder_of(folder): _Place(place.label) for folder, place in places.items()}
    return {folder: place for folder, place in classes.items() if folder in sizes} | places


def _split_then_class(sizes: Counter[str]) -> _Places:
    places = _around_split(sizes, class_offset=1)
    splits_of_class = Counter(place.label for place in set(places.values()))
    # Folders that each hold one model don't come again in another split. Classes do.
    recurring = sum(count > 1 for count in splits_of_class.values())
    return places if recurring and 2 * recurring >= len(splits_of_class) else {}


def _split_alone(sizes: Counter[str]) -> _Places:
    splits = {folder: SPLIT_NAMES.get(folder.partition("/")[0].lower()) for folder in sizes}
    places = {folder: _Place(split=split) for folder, split in splits.items() if split}
    return places if len(set(places.values())) > 1 else {}


def _class_count(places: _Places) -> int:
    return len({place.label for place in places.values()} - {None})


def _around_split(sizes: Counter[str], class_offset: int) -> _Places:
    """Folders with a split's name next to a class's, under the wrapper that has most shapes."""
    by_wrapper: dict[tuple[str, ...], _Places] = defaultdict(dict)
    for folder in sizes:
        names = folder.split("/")
        for depth, name in enumerate(names):
            if name.lower() in SPLIT_NAMES and 0 <= depth + class_offset < len(names):
                place = _Place(names[depth + class_offset], SPLIT_NAMES[name.lower()])
                by_wrapper[tuple(names[: min(depth, depth + class_offset)])][folder] = place

    def merit(places: _Places) -> tuple[bool, int]:
        return _class_count(places) > 1, sum(sizes[f] for f in places)

    return max(by_wrapper.values(), key=merit, default={})
