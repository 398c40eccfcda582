"""Rows as CSV for a spreadsheet, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from vnn_core.catalogs.tables import is_formula


def to_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that would run as a formula gets a leading `'`."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, headings))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and is_formula(value) else value
