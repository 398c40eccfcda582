"""A table that names a catalog's files, with optional ids, labels, splits, axes and attributes."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from vnn_core.axes import AXES, Axis
from vnn_core.catalogs import names, tables, workbooks
from vnn_core.catalogs.folders import Layout
from vnn_core.catalogs.readers import ManifestReader
from vnn_core.catalogs.records import SPLIT_NAMES, Attributes, ShapeRecord
from vnn_core.catalogs.sources import PickedSource, Source
from vnn_core.catalogs.units import UNIT_CHOICES, UNIT_NAMES
from vnn_core.catalogs.zips import outermost
from vnn_core.errors import Refused, VnnError
from vnn_core.location import S3_SCHEME, FileEntry, Location

MAX_MANIFEST_BYTES = 1 << 30

_TABLE_READERS = {
    ".csv": tables.read_csv,
    ".tsv": tables.read_csv,
    ".jsonl": tables.read_json_lines,
    ".ndjson": tables.read_json_lines,
    ".parquet": tables.read_parquet,
    ".xlsx": workbooks.read_xlsx,
    ".xlsm": workbooks.read_xlsx,
}
_COLUMNS = {
    **dict.fromkeys(("path", "filepath"), "path"),
    "id": "id",
    "label": "label",
    "sublabel": "sub_label",
    "split": "split",
    **dict.fromkeys(("up", "upaxis"), "up"),
    **dict.fromkeys(("unit", "units"), "unit"),
}
_KNOWN = frozenset(_COLUMNS.values())
_GUESSES = frozenset({"confidence", "best_guess"})  # in the table that `vnn tag` writes
_AXIS_NAMES: dict[str, Axis] = {axis: axis for axis in AXES} | {f"+{a}": a for a in AXES[:3]}
# What R, SQL, pandas and spreadsheets write for no value.
_NO_VALUE = frozenset({"", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan"})
_ROUNDED_NUMBER = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
_NOT_TEXT = re.compile("[\0-\x08\n-\x1f\ud800-\udfff]")
_MOST_S3_LOOKUPS = 200

T = TypeVar("T")


def is_manifest(path: str) -> bool:
    return names.suffix(path) in _TABLE_READERS


def read_manifest(
    manifest: Location, entry: FileEntry, skipped: Counter[str], photos: bool = False
) -> tuple[Source, Layout]:
    """Paths become full URIs. A row that makes no sense stops everything, and is named."""
    if entry.size > MAX_MANIFEST_BYTES:
        raise VnnError(f"{manifest}: too large: over the limit of {MAX_MANIFEST_BYTES:,} bytes")
    try:
        data = manifest.read_bytes()
    except OSError as error:
        raise VnnError(f"{manifest}: cannot be read: {error}") from error
    read = _TABLE_READERS[names.suffix(manifest.name)]
    table = read(data, manifest.uri, _COLUMNS, "path", others=True)
    attributes = table.columns - _KNOWN - (_GUESSES if table.columns >= _GUESSES else set())
    records = _records(manifest, table.rows, attributes, skipped, photos)
    files = _look_up([outermost(record.paths[0]) for record in records if not record.error])
    others = _whole(", ".join(sorted(attributes)))
    source = PickedSource(manifest, files, ManifestReader(manifest.parent))
    layout = f"manifest (attributes: {others})" if others else "manifest"
    return source, Layout(layout, [_as_stored(r, files) for r in records])


def _records(
    manifest: Location,
    rows: Iterable[tables.Row],
    attributes: set[str],
    skipped: Counter[str],
    photos: bool,
) -> list[ShapeRecord]:
    folder = manifest.parent
    by_id: dict[str, tuple[str, ShapeRecord]] = {}
    spellings: dict[str, tuple[str, str]] = {}
    for place, cells in rows:
        row = {column: text for column, text in cells.items() if column in _KNOWN}
        if not row.get("path") or (len(cells) > 1 and _is_footer(row)):
            skipped["row[s] without a path"] += any(cells.values())
            continue
        try:
            record = _record(row, _attributes(cells, attributes), folder, photos)
        except Refused as cause:
            raise VnnError(f"{manifest}: {place}: {cause}") from None
        first_place, first = by_id.setdefault(record.id, (place, record))
        if first is not record and first != replace(record, attributes=first.attributes):
            raise VnnError(
                f"{manifest}: {first_place} and {place} differ, but share the id {record.id!r}"
            )
        if first is not record:
            skipped["repeated row[s]"] += 1
            by_id[record.id] = first_place, _with_attributes_of(record, first)
        if record.label:
            likeness = unicodedata.normalize("NFKC", record.label).casefold().rstrip(".")
            first_place, label = spellings.setdefault(likeness, (place, record.label))
            if label != record.label:
                raise VnnError(
                    f"{manifest}: {first_place} has the label {label!r} and {place} has "
                    f"{record.label!r}: spell one class one way, or name two classes further apart"
                )
    return [record for _, record in by_id.values()]


def _is_footer(row: dict[str, str]) -> bool:
    """Words without a file's extension, alone in their row."""
    return "." not in row["path"] and sum(map(bool, row.values())) == 1


def _attributes(cells: dict[str, str], columns: set[str]) -> Attributes:
    return tuple((_whole(n), _whole(text)) for n, text in cells.items() if text and n in columns)


def _whole(text: str) -> str:
    """JSON can hold half of a character."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _with_attributes_of(repeat: ShapeRecord, first: ShapeRecord) -> ShapeRecord:
    """A part with two suppliers has two rows."""
    values = dict(first.attributes)
    for name, text in repeat.attributes:
        if f"; {text}; " not in f"; {values.setdefault(name, text)}; ":
            values[name] += f"; {text}"
    return replace(first, attributes=tuple(values.items()))


def _record(
    row: dict[str, str], attributes: Attributes, folder: Location, photos: bool
) -> ShapeRecord:
    for column, value in row.items():
        if not value.isprintable() and _NOT_TEXT.search(value):
            raise Refused(f"the {column} {value[:80]!r} holds a line break or a control character")
    if _ROUNDED_NUMBER.fullmatch(row.get("id", "")):
        raise Refused(f"a spreadsheet has rounded the id to {row['id']}: format the column as text")
    path = row["path"].replace("\\", "/")
    path = path if "://" in path else posixpath.normpath(path)
    try:
        uri, error = _resolve(path, folder, photos), None
    except Refused as cause:
        uri, error = path, str(cause)
    return ShapeRecord(
        id=row.get("id") or path,
        paths=(uri,),
        label=_label(row.get("label", "")),
        sub_label=_label(row.get("sub_label", "")),
        split=_choice(row, "split", SPLIT_NAMES, "train, val or test"),
        up=_choice(row, "up", _AXIS_NAMES, "x, y, z, -x, -y or -z"),
        error=error,
        unit=_choice(row, "unit", UNIT_NAMES, f"a length (or rename the column): {UNIT_CHOICES}"),
        attributes=attributes,
    )


def _resolve(path: str, folder: Location, photos: bool) -> str:
    if not (names.is_image if photos else names.is_3d)(path):
        raise Refused(f"not a {'photo' if photos else '3D file'}, by its name")
    if path.startswith(S3_SCHEME) and "/" in path.removeprefix(S3_SCHEME).lstrip("/"):
        return path
    if "://" in path:
        raise Refused(f"only paths and {S3_SCHEME} URIs are read")
    is_absolute = path.startswith("/") or re.match("[A-Za-z]:/", path)
    if not folder.is_s3:
        return path if is_absolute else posixpath.normpath(f"{folder.path.rstrip('/')}/{path}")
    bucket, _, prefix = folder.path.partition("/")
    key = posixpath.normpath(posixpath.join(prefix, path))
    if is_absolute or key.startswith("../"):
        raise Refused("a manifest on S3 can only name files on S3")
    return f"{S3_SCHEME}{bucket}/{key}"


def _label(text: str) -> str | None:
    return None if text in _NO_VALUE else unicodedata.normalize("NFC", " ".join(text.split()))


def _choice(row: dict[str, str], column: str, choices: dict[str, T], expected: str) -> T | None:
    text = row.get(column, "")
    if text not in _NO_VALUE and text.lower() not in choices:
        raise Refused(f"the {column} is {text!r}, but must be {expected}, or empty")
    return choices.get(text.lower())


def _look_up(uris: list[str]) -> dict[str, FileEntry]:
    """The files that exist. On S3, many are found sooner by listing the prefix that they share."""
    files, by_bucket = {}, defaultdict(list)
    for uri in dict.fromkeys(chain.from_iterable(map(names.spellings, uris))):
        if uri.startswith(S3_SCHEME):
            by_bucket[uri.split("/")[2]].append(uri)
        elif entry := Location(uri).entry():
            files[uri] = entry
    for wanted in by_bucket.values():
        if len(wanted) <= _MOST_S3_LOOKUPS:
            found = {uri: Location(uri).entry() for uri in wanted}
            files |= {uri: entry for uri, entry in found.items() if entry}
        else:
            prefix = Location(names.common_folder(map(names.folder_of, wanted)))
            files |= {(prefix / entry.path).uri: entry for entry in prefix.walk()}
    return files


def _as_stored(record: ShapeRecord, files: dict[str, FileEntry]) -> ShapeRecord:
    [path] = record.paths
    stored = next((spelling for spelling in names.spellings(path) if spelling in files), path)
    return record if stored == path else replace(record, paths=(stored,))
