"""The Princeton Shape Benchmark's classification files (.cla)."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice

from vnn_core.catalogs import names
from vnn_core.catalogs.folders import Layout
from vnn_core.catalogs.records import ShapeRecord, Split
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.tables import decode
from vnn_core.errors import VnnError

_MODEL_NAME = re.compile(r"[A-Za-z_]*0*([0-9]+)")  # m123, and T123 or D00123 in its successors
_MISCELLANEOUS = "-1"


def psb_layout(source: Source, shapes: list[ShapeRecord], skipped: Counter[str]) -> Layout | None:
    """Shapes in the order of the .cla files, then any that they don't list."""
    paths = _finest_classification(source)
    if not paths:
        return None
    by_model = defaultdict(list)
    for shape in shapes:
        name = names.file_name(shape.id) if shape.is_views else names.stem(shape.id)
        by_model[_model_key(name)].append(shape)
    records: dict[str, ShapeRecord] = {}
    absent = 0
    for path in paths:
        split = _split_of(path)
        for model, label in parse_cla(source, path):
            absent += _model_key(model) not in by_model
            for shape in by_model.get(_model_key(model), ()):
                first = records.setdefault(shape.id, replace(shape, label=label, split=split))
                if (first.label, first.split) != (label, split):
                    raise VnnError(
                        f"{source.uri_of(path)}: model {model} is classified twice, in different "
                        "ways: keep one classification in this folder"
                    )
    if not records:
        return None
    skipped["listed in the .cla but absent"] += absent
    unlisted = [shape for shape in shapes if shape.id not in records]
    used = ", ".join(map(names.file_name, paths))
    return Layout(f"Princeton Shape Benchmark layout ({used})", [*records.values(), *unlisted])


def _finest_classification(source: Source) -> list[str]:
    """One folder's .cla files, training first. `base` sorts before the download's `coarse1`."""
    found = [p for p in source.files if names.suffix(p) == ".cla" and names.is_classification(p)]
    folder = min(map(names.folder_of, found), default=None)
    chosen = [path for path in found if names.folder_of(path) == folder]
    return sorted(chosen, key=lambda path: (_split_of(path) != "train", path))


def _split_of(path: str) -> Split | None:
    match = re.search("train|test", names.stem(path).lower())
    return None if match is None else "train" if match[0] == "train" else "test"


def _model_key(name: str) -> str:
    match = _MODEL_NAME.fullmatch(name)
    return match[1] if match else name


def parse_cla(source: Source, path: str) -> list[tuple[str, str | None]]:
    """Each model's id and class."""
    uri = source.uri_of(path)
    tokens = iter(decode(source.read(path), uri).split())
    header = list(islice(tokens, 4))
    if len(header) < 4 or header[0] != "PSB" or not all(map(str.isdecimal, header[2:])):
        raise VnnError(f"{uri}: a .cla starts with 'PSB 1' and the counts of classes and models")
    models = []
    for name in tokens:
        _, size = next(tokens, ""), next(tokens, "")
        if not size.isdecimal():
            raise VnnError(f"{uri}: near {name!r}: expected a class's name, parent and size")
        label = None if name == _MISCELLANEOUS else name
        models += [(model, label) for model in islice(tokens, min(int(size), 2**31))]
    if len(models) != int(header[3]):
        raise VnnError(f"{uri}: it declares {header[3]} models but lists {len(models)}")
    return models
