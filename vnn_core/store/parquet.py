"""The Parquet files behind a table: writing them, and fetching single rows back."""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def read_file(file: Location, spec: TableSpec, columns: Sequence[str] | None = None) -> pa.Table:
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
    positions = defaultdict(list)
    for position, ref in enumerate(refs):
        positions[ref.file].append(position)
    pieces = [
        _conform(
            _take_from_file(folder / name, [refs[p].row for p in wanted], columns), spec, columns
        )
        for name, wanted in positions.items()
    ]
    order = np.argsort(np.concatenate(list(positions.values())))
    return pa.concat_tables(pieces).take(order)


def _take_from_file(file: Location, rows: list[int], columns: Sequence[str] | None) -> pa.Table:
    def take(stream: pa.NativeFile) -> pa.Table:
        parquet = pq.ParquetFile(stream, pre_buffer=True)
        footer = parquet.metadata
        sizes = np.array([footer.row_group(i).num_rows for i in range(footer.num_row_groups)])
        groups = np.unique(np.searchsorted(sizes.cumsum(), rows, side="right"))
        table = parquet.read_row_groups(groups.tolist(), columns)
        rows_read = np.flatnonzero(np.repeat(np.isin(np.arange(len(sizes)), groups), sizes))
        return table.take(np.searchsorted(rows_read, rows))

    return file.read_with(take)


def _conform(table: pa.Table, spec: TableSpec, columns: Sequence[str] | None) -> pa.Table:
    """As the schema has these columns, or all. One that is newer than the file is null."""
    schema = pa.schema(map(spec.schema.field, columns)) if columns else spec.schema
    found = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(
        [found.get(f.name) or pa.nulls(len(table), f.type) for f in schema], schema=schema
    )
