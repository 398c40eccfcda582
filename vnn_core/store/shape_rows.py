"""The rows of `shapes`. They lie in small files, so that a change rewrites little."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.store.catalogs import Kind, read_catalogs
from vnn_core.store.columns import Column, among, equal, with_columns
from vnn_core.store.parquet import DataFile
from vnn_core.store.schemas import PIECE, TEXT
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files, Table

ROWS_PER_FILE = 4096
ORDER = [("catalog", "ascending"), ("position", "ascending"), ("id", "ascending")]
FILE_COLUMNS = [
    *("catalog", "id", "label", "sub_label", "split", "validation", "content_hash", "uri"),
    *("format", "path", "attributes", "unit_mm", "size_assumed"),
]

Edit = Callable[[pa.Table], tuple[pa.Table, Column]]  # the rows to write, and the ids to remove


def shape_files(store: Store, catalogs: Iterable[str]) -> list[str]:
    wanted = set(catalogs)
    return sorted(file.name for file in store.shapes.listing() if file.part in wanted)


def read_items(store: Store, files: Sequence[str]) -> pa.Table:
    """The readable shapes in these files, in each catalog's order, each followed by its parts."""
    return _items(store, tuple(files))


@lru_cache(maxsize=2)  # files never change, and each step of a job asks for the same ones
def _items(store: Store, files: tuple[str, ...]) -> pa.Table:
    rows = store.shapes.read_files(files, [*FILE_COLUMNS, *PIECE, "parts", "status", "position"])
    return with_parts(in_order(readable(rows)), FILE_COLUMNS)


def with_parts(rows: pa.Table, shared: Sequence[str] = ()) -> pa.Table:
    """A row for each file, and after it one for each of its parts, which has the `shared` too."""
    own = [name for name in PIECE if name in rows.column_names]
    wholes = rows.select([*shared, *own]).append_column("part", pa.nulls(len(rows), TEXT))
    wholes = wholes.append_column("count", pa.repeat(1, len(rows)))
    if not len(owners := np.asarray(pc.list_parent_indices(rows["parts"]), int)):
        return wholes
    parts = pa.Table.from_struct_array(pc.list_flatten(rows["parts"]))
    parts = with_columns(wholes.take(owners), **{n: parts[n] for n in (*own, "part", "count")})
    order = np.argsort(np.concatenate([np.arange(len(rows)), owners]), kind="stable")
    return pa.concat_tables([wholes, parts]).take(order)


def whole_files(items: pa.Table) -> pa.Table:
    return (
        items if items["part"].null_count == len(items) else items.filter(items["part"].is_null())
    )


def identities(rows: pa.Table) -> Column:
    """Equal for identical files. The bytes of a USD file may only name the layers beside it."""
    is_layered = pc.starts_with(rows["format"], "usd")
    geometry = pc.if_else(is_layered, rows["geometry"], "").fill_null("")
    return pc.binary_join_element_wise(rows["content_hash"], geometry, "")


def part_count(rows: pa.Table) -> int:
    return int(pc.sum(pc.list_value_length(rows["parts"])).as_py() or 0)


def readable_items(
    store: Store, catalogs: Iterable[str] | None = None, kind: Kind = "shapes"
) -> pa.Table:
    """The files and parts of these catalogs, or else of all that are of one kind."""
    names = read_catalogs(store, kind) if catalogs is None else catalogs
    return read_items(store, shape_files(store, names))


def readable_shapes(
    store: Store, catalogs: Iterable[str] | None = None, kind: Kind = "shapes"
) -> pa.Table:
    """What is trained on and scored: `readable_items` without the parts."""
    return whole_files(readable_items(store, catalogs, kind))


def readable(rows: pa.Table) -> pa.Table:
    return rows if (ok := equal(rows["status"], "ok")).all() else rows.filter(ok)


def in_order(rows: pa.Table) -> pa.Table:
    return rows.combine_chunks().sort_by(ORDER)


def write_small_files(table: Table, catalog: str, rows: pa.Table) -> list[DataFile]:
    starts = range(0, len(rows), ROWS_PER_FILE)
    return [f for at in starts for f in table.write_file(catalog, [rows[at : at + ROWS_PER_FILE]])]


class CatalogRows:
    """One catalog's rows, as of the last look at the table."""

    def __init__(self, table: Table, catalog: str) -> None:
        self._table, self._catalog = table, catalog
        self._files: dict[str, pa.Table] = {}
        self._follow(table.files(catalog))

    @property
    def rows(self) -> pa.Table:
        return pa.concat_tables([self._table.to_arrow([]), *self._files.values()])

    def edit(self, edit: Edit) -> None:
        """Commit what `edit` makes of the newest rows, so that another job's work is kept."""

        def change(present: Files) -> Change:
            self._follow([name for name, part in present.items() if part == self._catalog])
            saved = self.rows
            written, removed = edit(saved)
            ids = pa.chunked_array(
                [*written["id"].chunks, *pa.chunked_array(removed).chunks], "str"
            )
            leaving = among(saved["id"], ids) if len(ids) else np.zeros(len(saved), bool)
            if not len(written) and not leaving.any():
                return [], []
            sizes = np.array([len(rows) for rows in self._files.values()], int)
            file_of = np.repeat(np.arange(len(sizes)), sizes)
            # Files that are less than half full are merged on the way.
            touched = (2 * sizes < ROWS_PER_FILE) | np.isin(range(len(sizes)), file_of[leaving])
            rows = in_order(pa.concat_tables([saved.filter(touched[file_of] & ~leaving), written]))
            old = [name for name, goes in zip(self._files, touched, strict=True) if goes]
            return write_small_files(self._table, self._catalog, rows), old

        self._table.commit(change)
        self._follow(self._table.files(self._catalog))

    def _follow(self, names: list[str]) -> None:
        unread = [name for name in names if name not in self._files]
        known = self._files | dict(zip(unread, self._table.read_each(unread), strict=True))
        self._files = {name: known[name] for name in names}
