"""ShapeNetCore, as SHREC 2016 and 2017 hand it out with their CSVs, or in its own folders."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vnn_core.catalogs import names
from vnn_core.catalogs.folders import Layout
from vnn_core.catalogs.records import SPLIT_NAMES, ShapeRecord, Split
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.tables import read_csv
from vnn_core.errors import VnnError

_WITH_CSV = "ShapeNetCore with the SHREC CSV"
_SHREC_NAME = re.compile(r"(?:model_)?([0-9]{6})")
_OWN_FOLDER = re.compile(r"(?:^|/)(0[0-9]{7})/([\w-]+)/(?:models/)?model(?:_normalized)?\.[\w.]+$")
_COLUMNS = {name: name for name in ("id", "synsetid", "subsynsetid", "modelid", "split")}


def shapenet_layout(
    source: Source, shapes: list[ShapeRecord], skipped: Counter[str]
) -> Layout | None:
    """Shapes in the order of the CSVs and under their ids, then any that they don't list."""
    in_own_folders = [shape for shape in shapes if _OWN_FOLDER.search(shape.id)]
    if 2 * len(in_own_folders) > len(shapes):
        return _own_folders(source, shapes, skipped)
    numbered = [shape for shape in shapes if _shrec_id(shape)]
    rows = list(_rows(source)) if numbered else []
    if not rows:
        return None
    normal = [shape for shape in numbered if "perturbed" not in shape.id.lower()]
    if normal:  # the two versions share their ids, and are never scored together
        perturbed = "perturbed cop[y|ies] (give those a folder of their own)"
        skipped[perturbed] += len(numbered) - len(normal)
    found = {_shrec_id(shape): shape for shape in reversed(normal or numbered)}
    others = [s for s in normal or numbered if found[_shrec_id(s)] is not s]
    others += [shape for shape in shapes if not _shrec_id(shape)]
    records = _listed([(row, found.pop(row["id"], None)) for row in rows], skipped)
    records += [
        replace(shape, id=id, split=_split_of(shape)) for id, shape in sorted(found.items())
    ]
    return Layout(f"{_WITH_CSV}{'' if normal else ', perturbed'}", records + others)


def _own_folders(source: Source, shapes: list[ShapeRecord], skipped: Counter[str]) -> Layout:
    """`<synset>/<model>/model.obj`. A model may be filed under several synsets."""
    found, others = {}, []
    for shape in shapes:
        match = _OWN_FOLDER.search(shape.id)
        if names.suffix(shape.id) == ".binvox":
            skipped["voxel [copy of a ShapeNet model|copies of ShapeNet models]"] += 1
        elif match and match.groups() not in found:
            found[match.groups()] = replace(shape, label=match[1])
        else:
            others.append(shape)
    rows = [row for row in _rows(source) if row.get("modelid")]
    pairs = [(row, found.pop((row.get("synsetid"), row["modelid"]), None)) for row in rows]
    name = _WITH_CSV if rows else "ShapeNetCore (<synset>/<model>/)"
    return Layout(name, [*_listed(pairs, skipped), *found.values(), *others])


def _listed(
    pairs: list[tuple[dict[str, str], ShapeRecord | None]], skipped: Counter[str]
) -> list[ShapeRecord]:
    skipped["listed in the CSV but absent"] += sum(shape is None for _, shape in pairs)
    return [
        replace(
            shape,
            id=row["id"],
            label=row.get("synsetid") or None,
            sub_label=row.get("subsynsetid") or None,
            split=SPLIT_NAMES.get(row["split"]),
        )
        for row, shape in pairs
        if shape
    ]


def _shrec_id(shape: ShapeRecord) -> str:
    match = _SHREC_NAME.fullmatch(names.stem(shape.id))
    return match[1] if match else ""


def _split_of(shape: ShapeRecord) -> Split | None:
    """From a folder such as `test_normal`: the contests withheld the test split's labels."""
    return SPLIT_NAMES.get(names.file_name(names.folder_of(shape.id)).partition("_")[0])


def _rows(source: Source) -> Iterator[dict[str, str]]:
    """Each id once, with the zeros that a spreadsheet may have dropped. `all.csv` comes first."""
    paths = [p for p in source.files if names.is_classification(p) and names.suffix(p) == ".csv"]
    seen: dict[str, dict[str, str]] = {}
    for path in sorted(paths, key=lambda p: (names.CSV_STEMS.index(names.stem(p).lower()), p)):
        for where, row in _table(source, path):
            row["split"] = row.get("split", names.stem(path)).lower()
            if not row["id"].isdecimal() or row["split"] not in (*SPLIT_NAMES, "all"):
                raise VnnError(f"{where}: expected a numeric id and train, val or test")
            for column, digits in (("id", 6), ("synsetid", 8), ("subsynsetid", 8)):
                row[column] = row.get(column, "") and row[column].zfill(digits)
            first = seen.setdefault(row["id"], row)
            if first is row:
                yield row
            elif row["synsetid"] and row["synsetid"] != first["synsetid"]:
                raise VnnError(
                    f"{where}: id {row['id']} already has the synset {first['synsetid']}"
                )


def _table(source: Source, path: str) -> list[tuple[str, dict[str, str]]]:
    uri, data = source.uri_of(path), source.read(path)
    if not re.search(rb"(?i)synset[^a-z]{0,3}id", data[:4096]):  # some other CSV
        return []
    table = read_csv(data, uri, _COLUMNS, key="id")
    return [(f"{uri}: {place}", row) for place, row in table.rows]
