"""Rows of text from CSV, JSON Lines and Parquet, under known column names."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from vnn_core.errors import VnnError

Row = tuple[str, dict[str, str]]  # where it is, such as "line 3", and its cells by column
Columns = Mapping[str, str]  # from a heading in lower case, without spaces or signs, to its column

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20


class Table(NamedTuple):
    columns: set[str]
    ignored: list[str]  # headings that name no known column
    rows: Iterable[Row]


def decode(data: bytes, uri: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise VnnError(f"{uri}: line {line} is not UTF-8: save the file as UTF-8") from None


def read_csv(data: bytes, uri: str, known: Columns, key: str) -> Table:
    """The header is the first line that names `key`, and it shows the delimiter."""
    lines = io.StringIO(decode(data, uri), newline="").readlines()
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                [headings] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                if any(known.get(_plain(heading)) == key for heading in headings):
                    places, ignored = _match(uri, headings, known)
                    rows = _csv_rows(uri, lines, number + 1, delimiter, headings, places)
                    return Table(set(places), ignored, rows)
    raise _no_header(uri, key, [line.strip() for line in lines[:1]])


def read_json_lines(data: bytes, uri: str, known: Columns, key: str) -> Table:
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
            matches[headings] = _match(where, headings, known)
        cells = {name: _text(where, *pairs[at]) for name, at in matches[headings][0].items()}
        rows.append((f"line {number}", cells))
    columns = {name for places, _ in matches.values() for name in places}
    ignored = list(dict.fromkeys(heading for _, others in matches.values() for heading in others))
    if key not in columns:
        raise _no_header(uri, key, ignored)
    return Table(columns, ignored, rows)


def read_parquet(data: bytes, uri: str, known: Columns, key: str) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        headings = file.schema_arrow.names
        places, ignored = _match(uri, headings, known)
        if key not in places:
            raise _no_header(uri, key, headings)
        table = file.read([headings[at] for at in places.values()], use_threads=False)
        values = [table[headings[at]].to_pylist() for at in places.values()]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise VnnError(f"{uri}: not a readable Parquet file: {error}") from error
    rows = (
        (f"row {n}", {c: _text(f"{uri}: row {n}", c, v) for c, v in zip(places, row, strict=True)})
        for n, row in enumerate(zip(*values, strict=True), 1)
    )
    return Table(set(places), ignored, rows)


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
            f"{uri}: {place} has {width} values for {len(header)} columns: "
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
                yield place, {name: cells[at] for name, at in places.items()}
            place = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise VnnError(f"{uri}: {place}: a quote is out of place ({error})") from None
    # An empty last value is a habit if every row has one. In one row, values may have shifted.
    if len(widths) > 1 and max(widths) > len(header):
        raise too_wide(widths[max(widths)], max(widths))


def _match(where: str, headings: Iterable[str], known: Columns) -> tuple[dict[str, int], list[str]]:
    """Each known column's position, and the other headings."""
    places, ignored = {}, []
    for at, heading in enumerate(headings):
        name = known.get(_plain(heading))
        if name in places:
            raise VnnError(f"{where}: two columns give the {name}: remove or rename {heading!r}")
        if name:
            places[name] = at
        elif heading.strip():
            ignored.append(heading.strip())
    return places, ignored


def _no_header(uri: str, key: str, found: Iterable[str]) -> VnnError:
    shown = ", ".join(map(repr, found))[:200] or "nothing"
    return VnnError(f"{uri}: no column is called {key!r} (found {shown})")


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).lower()


def _text(where: str, column: str, value: Any) -> str:
    if value is None or value != value:  # pandas writes NaN for no value...
        return ""
    if isinstance(value, float) and value.is_integer():  # ...which turns whole numbers into floats
        value = int(value)
    if not isinstance(value, str | int | float):
        raise VnnError(f"{where}: the {column} must be one text or number")
    return str(value).strip()
