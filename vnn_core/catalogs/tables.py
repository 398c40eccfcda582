"""Rows of text from CSV, JSON Lines and Parquet, under known column names."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from vnn_core.errors import VnnError
from vnn_core.meshes.names import distinct_names
from vnn_core.text import counted

Row = tuple[str, dict[str, str]]  # where it is, such as "line 3", and its cells by column
Columns = Mapping[str, str]  # from a heading in lower case, without spaces or signs, to its column

_DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 20


class Table(NamedTuple):
    columns: set[str]
    rows: Iterable[Row]


def decode(data: bytes, uri: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise VnnError(f"{uri}: line {line} is not UTF-8: save the file as UTF-8") from None


def read_csv(data: bytes, uri: str, known: Columns, key: str, others: bool = False) -> Table:
    """The header is the first line that names `key`, and it shows the delimiter."""
    lines = io.StringIO(decode(data, uri), newline="").readlines()
    for number, line in enumerate(lines[:MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                [headings] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                if names_key(headings, known, key):
                    places = match(uri, headings, known, others)
                    rows = _csv_rows(uri, lines, number + 1, delimiter, headings, places)
                    return Table(set(places), rows)
    raise no_header(uri, key, [line.strip() for line in lines[:1]])


def read_json_lines(data: bytes, uri: str, known: Columns, key: str, others: bool = False) -> Table:
    rows, matches = [], {}
    for number, line in enumerate(io.StringIO(decode(data, uri), newline=None), 1):
        if not line.strip():
            continue
        where = f"{uri}: line {number}"
        try:  # an object comes as a tuple of pairs, so that a repeated key shows
            pairs = json.loads(line, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            raise VnnError(
                f"{where}: not one JSON object: {getattr(error, 'msg', error)}"
            ) from None
        if not isinstance(pairs, tuple):
            raise VnnError(f"{where}: not one JSON object")
        headings = tuple(heading for heading, _ in pairs)
        if headings not in matches:
            matches[headings] = match(where, headings, known, others)
        values = {name: pairs[at][1] for name, at in matches[headings].items()}
        rows.append((f"line {number}", _texts(where, values, known)))
    columns = {name for places in matches.values() for name in places}
    if key not in columns:
        raise no_header(uri, key, dict.fromkeys(chain.from_iterable(matches)))
    return Table(columns, rows)


def read_parquet(data: bytes, uri: str, known: Columns, key: str, others: bool = False) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        headings = file.schema_arrow.names
        places = match(uri, headings, known, others)
        if key not in places:
            raise no_header(uri, key, headings)
        places = {
            name: at
            for name, at in places.items()
            if name in known.values() or not _is_bulk(file.schema_arrow.types[at])
        }
        table = file.read([headings[at] for at in places.values()], use_threads=False)
        values = [table[headings[at]].to_pylist(maps_as_pydicts="lossy") for at in places.values()]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise VnnError(f"{uri}: not a readable Parquet file: {error}") from error
    rows = (
        (f"row {n}", _texts(f"{uri}: row {n}", dict(zip(places, row, strict=True)), known))
        for n, row in enumerate(zip(*values, strict=True), 1)
    )
    return Table(set(places), rows)


def _is_bulk(kind: pa.DataType) -> bool:
    """Bytes, or vectors: nothing to show or to search by."""
    entry = getattr(kind, "value_type", pa.null())
    return pa.types.is_floating(entry) or "binary" in str(kind)


def _csv_rows(
    uri: str,
    lines: list[str],
    start: int,
    delimiter: str,
    headings: list[str],
    places: dict[str, int],
) -> Iterator[Row]:
    body = islice(lines, start, None)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    header = [heading.strip() for heading in headings]
    place = f"line {start + 1}"
    widths: dict[int, str] = {}

    def too_wide(place: str, width: int) -> VnnError:
        return VnnError(
            f"{uri}: {place} has {width} values for {counted(len(header), 'column[s]')}: "
            f"put quotes around a value that holds {delimiter!r}"
        )

    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise too_wide(place, len(cells))
            if any(cells) and cells != header:  # joined files repeat their header
                widths.setdefault(len(cells), place)
                cells += [""] * (len(header) - len(cells))
                yield place, {name: _unguarded(cells[at]) for name, at in places.items()}
            place = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise VnnError(f"{uri}: {place}: a quote is out of place ({error})") from None
    # An empty last value is a habit if every row has one. In one row, values may have shifted.
    if len(widths) > 1 and max(widths) > len(header):
        raise too_wide(widths[max(widths)], max(widths))


def names_key(headings: Iterable[str], known: Columns, key: str) -> bool:
    return any(known.get(_plain(heading)) == key for heading in headings)


def match(where: str, headings: Iterable[str], known: Columns, others: bool) -> dict[str, int]:
    """Each known column's position. With `others`, each other heading is a column too."""
    places, unknown = {}, {}
    for at, heading in enumerate(headings):
        name = known.get(_plain(heading))
        if name in places:
            raise VnnError(f"{where}: two columns give the {name}: remove or rename {heading!r}")
        if name:
            places[name] = at
        elif others and heading.strip():
            unknown[at] = " ".join(heading.split())
    return places | dict(zip(distinct_names(unknown.values()), unknown, strict=True))


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this. A leading `'` keeps it text."""
    return text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n"))


def no_header(uri: str, key: str, found: Iterable[str]) -> VnnError:
    shown = ", ".join(map(repr, found))[:200] or "nothing"
    return VnnError(f"{uri}: no column is called {key!r} (found {shown})")


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).lower()


def _unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and is_formula(text[1:]) else text


def _texts(where: str, values: dict[str, Any], known: Columns) -> dict[str, str]:
    for column, value in values.items():
        if not isinstance(value, str | int | float | None) and column in known.values():
            raise VnnError(f"{where}: the {column} must be one text or number")
    return {column: _text(value) for column, value in values.items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict | tuple):
        pairs = value.items() if isinstance(value, dict) else value
        return ", ".join(f"{name}: {_text(inner)}" for name, inner in pairs)
    if value is None or value != value:  # pandas writes NaN for no value...
        return ""
    if isinstance(value, float) and value.is_integer():  # ...which turns whole numbers into floats
        value = int(value)
    return str(value).strip()
