"""Rows of text from an Excel workbook, as its cells show them."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

from vnn_core.catalogs.tables import (
    MOST_TITLE_LINES,
    Columns,
    Row,
    Table,
    match,
    names_key,
    no_header,
)
from vnn_core.errors import VnnError

MAX_EXPANDED_BYTES = 1 << 30

_DIGITS = re.compile(r"0[0\- ]*")  # a number format such as 00000 or 000-0000
_DECIMALS = re.compile(r"0\.(0+)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)


def read_xlsx(data: bytes, uri: str, known: Columns, key: str, others: bool = False) -> Table:
    """From the first visible sheet that has a heading for `key`."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(file.file_size for file in archive.infolist()) > MAX_EXPANDED_BYTES:
                raise VnnError(f"{uri}: too large: it expands to over {MAX_EXPANDED_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and charts that it drops
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return _first_table(book.worksheets, uri, known, key, others)
    except (*_DAMAGE, ValueError, LookupError, TypeError) as error:
        raise VnnError(
            f"{uri}: not a readable Excel workbook: save it as .xlsx, with no password ({error})"
        ) from error


def _first_table(sheets: list[Any], uri: str, known: Columns, key: str, others: bool) -> Table:
    found: list[str] = []
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # some programs write wrong ones
        lines = enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), 1)
        for _, headings in islice(lines, MOST_TITLE_LINES):
            found = found or list(filter(None, headings))
            if names_key(headings, known, key):
                places = match(uri, headings, known, others)
                return Table(set(places), list(_rows(lines, headings, places)))
    raise no_header(uri, key, found)


def _rows(
    lines: Iterator[tuple[int, list[str]]], headings: list[str], places: dict[str, int]
) -> Iterator[Row]:
    for number, cells in lines:
        if any(cells) and cells != headings:
            cells += [""] * (len(headings) - len(cells))
            yield f"row {number}", {name: cells[at] for name, at in places.items()}


def _shown(cell: Any) -> str:
    """Excel keeps a part number such as 00017 as 17, and its zeros in the cell's format."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if not isinstance(value, int | float) or isinstance(value, bool):
        return "" if value is None else str(value).strip()
    text = str(int(value)) if float(value).is_integer() else f"{value:.15g}"
    pattern = re.sub(r'[\\"]', "", cell.number_format)
    if _DIGITS.fullmatch(pattern) and text.isdigit() and len(text) <= pattern.count("0"):
        return pattern.replace("0", "{}").format(*text.zfill(pattern.count("0")))
    if decimals := _DECIMALS.fullmatch(pattern):
        padded = f"{value:.{len(decimals[1])}f}"
        return padded if float(padded) == float(text) else text
    return text
