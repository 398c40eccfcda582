"""The Parquet files behind a table: writing them, and fetching single rows back."""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vnn_core.location import Location
from vnn_core.store.schemas import TableSpec

# A keyed file lists its keys in its footer, so one request finds them among many row groups.
KEYS_IN_FOOTER = b"vnn.keys"
READ_THREADS = 16


class DataFile(NamedTuple):
    """A file that is written, and not yet part of its table."""

    name: str
    part: str | None
    size: int
    rows: int
    keys: list[str]


class RowRef(NamedTuple):
    file: str
    row: int


def write_file(
    folder: Location, spec: TableSpec, part: str | None, chunks: Iterable[pa.Table]
) -> DataFile | None:
    """Compress chunks as they come into one new file. Writes nothing if they hold no row."""
    sink = pa.BufferOutputStream()
    rows, keys = 0, list[str]()
    text = [field.name for field in spec.schema if field.type == pa.string()]
    with pq.ParquetWriter(
        sink, spec.schema, compression="zstd", use_dictionary=text, write_statistics=text
    ) as writer:
        for chunk in chunks:
            if chunk.num_rows:
                writer.write_table(chunk, row_group_size=spec.rows_per_group)
                rows += chunk.num_rows
                keys += chunk["key"].to_pylist() if spec.keyed else []
        writer.add_key_value_metadata({KEYS_IN_FOOTER: json.dumps(keys)})
    if not rows:
        return None
    name, data = f"part-{uuid.uuid4().hex}.parquet", sink.getvalue()
    (folder / name).write_bytes(data)
    return DataFile(name, part, data.size, rows, keys)


def to_bytes(table: pa.Table) -> bytes:
    """A file that belongs to no table."""
    sink = pa.BufferOutputStream()
    text = [field.name for field in table.schema if field.type == pa.string()]
    pq.write_table(table, sink, compression="zstd", use_dictionary=text, write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def read_file(file: Location, spec: TableSpec, columns: Sequence[str] | None = None) -> pa.Table:
    if columns is None:  # one request, where random access takes three
        return _conform(pq.ParquetFile(pa.BufferReader(file.read_bytes())).read(), spec, None)
    table = file.read_with(lambda stream: pq.ParquetFile(stream, pre_buffer=True).read(columns))
    return _conform(table, spec, columns)


def read_chunks(file: Location, spec: TableSpec) -> Iterator[pa.Table]:
    """A whole file, a row group's worth at a time."""
    parquet = pq.ParquetFile(pa.BufferReader(file.read_bytes()))
    for batch in parquet.iter_batches(spec.rows_per_group):
        yield _conform(pa.table(batch), spec, None)


def read_keys(file: Location) -> list[str]:
    return json.loads(file.read_with(pq.read_metadata).metadata[KEYS_IN_FOOTER])


def take_rows(
    folder: Location, spec: TableSpec, refs: Sequence[RowRef], columns: Sequence[str] | None = None
) -> pa.Table:
    """The rows at `refs`, in that order. Reads only the row groups that hold them."""
    pieces: dict[tuple[int, ...], pa.Table] = {}

    def keep(positions: np.ndarray, group: pa.RecordBatch, rows: np.ndarray) -> None:
        pieces[tuple(positions.tolist())] = _conform(pa.table(group.take(rows)), spec, columns)

    visit_rows(folder, spec, refs, columns, keep)
    return pa.concat_tables(pieces.values()).take(np.argsort(np.concatenate(list(pieces))))


def visit_rows(
    folder: Location,
    spec: TableSpec,
    refs: Sequence[RowRef],
    columns: Sequence[str] | None,
    visit: Callable[[np.ndarray, pa.RecordBatch, np.ndarray], None],
) -> None:
    """Call `visit(positions, group, rows)` with each row group that holds some of `refs`.

    `refs[positions]` are `group[rows]`. Files are read side by side, and each is unpacked a group
    at a time, so a caller that keeps part of a row never holds the rest. After a failed request,
    a file's groups are visited again.
    """
    by_file = defaultdict(list)
    for position, ref in enumerate(refs):
        by_file[ref.file].append((ref.row, position))

    def read(wanted: list[tuple[int, int]], stream: pa.NativeFile) -> None:
        rows, positions = np.array(sorted(wanted)).T
        parquet = pq.ParquetFile(stream, pre_buffer=True)
        footer = parquet.metadata
        sizes = np.array([footer.row_group(i).num_rows for i in range(footer.num_row_groups)])
        groups = np.unique(np.searchsorted(sizes.cumsum(), rows, side="right"))
        rows_read = np.flatnonzero(np.repeat(np.isin(np.arange(len(sizes)), groups), sizes))
        rows, start = np.asarray(np.searchsorted(rows_read, rows)), 0
        for group in parquet.iter_batches(
            spec.rows_per_group, groups.tolist(), columns, use_threads=False
        ):
            first, end = np.searchsorted(rows, [start, start + len(group)])
            if first < end:
                visit(positions[first:end], group, rows[first:end] - start)
            start += len(group)

    def read_one(name: str) -> None:
        (folder / name).read_with(partial(read, by_file[name]))

    with ThreadPoolExecutor(READ_THREADS) as pool:
        list(pool.map(read_one, by_file))


def _conform(table: pa.Table, spec: TableSpec, columns: Sequence[str] | None) -> pa.Table:
    """As the schema has these columns, or all. One that is newer than the file is null."""
    schema = pa.schema(map(spec.schema.field, columns)) if columns else spec.schema
    found = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(
        [found.get(f.name) or pa.nulls(len(table), f.type) for f in schema], schema=schema
    )
