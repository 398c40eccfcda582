"""Search results on a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from vnn_core.duplicates.sizes import length_text
from vnn_core.search.results import Hit, Results
from vnn_core.text import one_line, text_table

ATTRIBUTES_SHOWN, ATTRIBUTE_WIDTH = 6, 30  # --json has them all, in full


def results_text(results: Results) -> str:
    """The notes come first, since they say how to read the table."""
    sections = list(map(one_line, results.notes))
    if results:
        sections.append(hits_table(results))
    if results.used_in:
        sections.append(f"\nUsed in:\n{text_table(results.used_in)}")
    if results.parts:
        rows = [
            {"part": part["part"], "count": part["count"], "size (mm)": _size(part["size_mm"])}
            | {"also alone as": ", ".join(name["id"] for name in part["alone"])}
            for part in results.parts
        ]
        sections.append(f"\nIts parts:\n{text_table(rows)}")
    return "\n".join(sections)


def hits_table(hits: Sequence[Hit]) -> str:
    """A column that no result has a value for is left out."""
    names = list(dict.fromkeys(name for hit in hits for name in hit["attributes"]))
    rows = [_row(rank, hit, names[:ATTRIBUTES_SHOWN]) for rank, hit in enumerate(hits, 1)]
    used = [column for column in rows[0] if any(row[column] for row in rows)] if rows else []
    table = text_table([{column: row[column] for column in used} for row in rows])
    is_assumed = any(hit["size_assumed"] and hit["size_mm"] for hit in hits)
    return table + "\n? The file declares no unit, so its size is assumed." * is_assumed


def _row(rank: int, hit: Hit, attributes: list[str]) -> Mapping[str, Any]:
    others = len(hit["files"]) - 1
    row = {
        "#": rank,
        "score": f"{hit['score']:.3f}",
        "match": _match(hit),
        "size (mm)": hit["size_mm"] and _size(hit["size_mm"]) + " ?" * bool(hit["size_assumed"]),
        "catalog": hit["catalog"],
        "label": hit["label"],
        "id": hit["id"],
        "file": None if hit["id"].endswith(hit["name"]) else hit["name"],
        "part": hit["part"] and f"{hit['count']} x {hit['part']}",
        "more files": others or None,
    }
    for name in attributes:
        value = hit["attributes"].get(name, "")
        value = value if len(value) <= ATTRIBUTE_WIDTH else f"{value[: ATTRIBUTE_WIDTH - 3]}..."
        row[one_line(f"attributes.{name}" if name in row else name)] = value
    return row


def _match(hit: Hit) -> str | None:
    if not hit["match"]:
        return None
    scale = f" x{hit['scale']:.4g}" if f"{hit['scale']:.2f}" != "1.00" else ""
    note = f", {hit['match_note']}" if hit["match_note"] else ""
    return f"{hit['match']}{scale} within {length_text(hit['deviation_mm'] or 0, 2)} mm{note}"


def _size(sides: Sequence[float] | None) -> str:
    return " x ".join(map(length_text, sides or ()))
