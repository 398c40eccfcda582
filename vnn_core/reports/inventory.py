"""What a catalog holds, how its shapes were taken, and what could not be read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.poses.conventions import ANY, in_words
from vnn_core.store.catalogs import Catalog
from vnn_core.store.shape_rows import in_order, readable, with_parts
from vnn_core.store.shapes import conflicts
from vnn_core.store.store import Store
from vnn_core.store.table import Row

SAMPLES, PARTS_SHOWN = 24, 8
COLUMNS = [
    *("catalog", "id", "position", "path", "status", "error", "label", "split", "content_hash"),
    *("format", "size_mm", "size_assumed", "colours", "parts", "left_out"),
    *("up", "given_up", "declared_up", "geometry"),
]


class Remark(NamedTuple):
    id: str
    text: str
    path: str | None = None  # if the id does not say it, as in a manifest
    part: str | None = None


Kinds = dict[str, list[Remark]]  # the commonest first


class Inventory(NamedTuple):
    entry: Catalog
    shapes: int
    classes: int
    splits: Counter[str]
    formats: Counter[str]
    coloured: int
    lengths: list[float]  # the least, median and greatest of the shapes' longest sides
    assumed: int  # sizes
    poses: Counter[str]
    assemblies: int
    parts: int
    samples: list[Row]
    sample_parts: list[Row]
    left_out: Kinds
    refusals: Kinds
    conflicts: list[str]

    @property
    def name(self) -> str:
        return self.entry.catalog

    @property
    def unreadable(self) -> int:
        return sum(map(len, self.refusals.values()))

    @property
    def skipped(self) -> int:
        return sum(count for _, count in self.entry.skipped or ())


def inventory(store: Store, entry: Catalog) -> Inventory:
    rows = in_order(store.shapes.read(entry.catalog, COLUMNS))
    shapes = readable(rows)
    items = with_parts(shapes, ["id", "size_assumed"])
    parts = items.filter(items["part"].is_valid())
    lengths = np.asarray(pc.list_element(shapes["size_mm"].drop_null(), 0))
    trimmed = items.filter(pc.greater(pc.list_value_length(items["left_out"]), 0))
    return Inventory(
        entry,
        shapes=len(shapes),
        classes=pc.count_distinct(shapes["label"]).as_py(),
        splits=_counts(shapes["split"]),
        formats=_counts(shapes["format"]),
        coloured=pc.count(shapes["colours"]).as_py(),
        lengths=np.quantile(lengths, [0, 0.5, 1]).tolist() if len(lengths) else [],
        assumed=pc.sum(shapes["size_assumed"]).as_py() or 0,
        poses=_poses(shapes),
        assemblies=pc.count_distinct(parts["id"]).as_py(),
        parts=len(parts),
        samples=_spread(shapes, SAMPLES),
        sample_parts=_spread(parts, PARTS_SHOWN),
        left_out=by_kind(
            Remark(item["id"], text, part=item["part"])
            for item in trimmed.to_pylist()
            for text in item["left_out"]
        ),
        refusals=by_kind(
            Remark(row["id"], row["error"], None if row["path"] == row["id"] else row["path"])
            for row in rows.filter(pc.not_equal(rows["status"], "ok")).to_pylist()
        ),
        conflicts=conflicts(shapes),
    )


def by_kind(remarks: Iterable[Remark]) -> Kinds:
    """A remark's kind is how it begins, without the names and figures of one file."""
    kinds = defaultdict(list)
    for remark in remarks:
        general = re.sub(r"""(?<!\S)(?:'[^']*'|"[^"]*"|\d[\d,.]*\b)""", "…", remark.text)
        kinds[re.split(r": | \(", general, maxsplit=1)[0].removeprefix("… ")].append(remark)
    return dict(sorted(kinds.items(), key=lambda kind: -len(kind[1])))


def _poses(shapes: pa.Table) -> Counter[str]:
    poses, columns = Counter[str](), ["up", "given_up", "declared_up"]
    for row in (
        shapes.group_by(columns, use_threads=False).aggregate([([], "count_all")]).to_pylist()
    ):
        if row["up"] == ANY:
            poses["stood up by [its|their] own shape"] += row["count_all"]
        elif row["up"]:
            how = "as the file declares" if row["declared_up"] else "estimated from the catalog"
            axis = in_words(row["up"])
            poses[f"with {axis} up, {'as given' if row['given_up'] else how}"] += row["count_all"]
    return poses


def _counts(column: pa.ChunkedArray) -> Counter[str]:
    return Counter(column.drop_null().to_pylist())


def _spread(rows: pa.Table, most: int) -> list[Row]:
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=int)).to_pylist()
