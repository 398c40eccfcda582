"""Read a user's own descriptors, distances and labels from local files."""

import math
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vnn_core.catalogs.psb import parse_cla
from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.sources import FolderSource
from vnn_core.catalogs.tables import read_csv
from vnn_core.errors import VnnError
from vnn_core.location import Location

Columns = dict[str, list[str | None]]  # "label", and any of "id", "sub_label" and "split"

_COLUMNS = {  # by heading, in lower case and without underscores
    "id": "id",
    "ids": "id",
    "label": "label",
    "labels": "label",
    "synsetid": "label",
    "sublabel": "sub_label",
    "subsynsetid": "sub_label",
    "split": "split",
}
_ARRAY_NAMES = ("descriptor", "descriptors", "features", "distances")


def read_array(file: Path, labels: Path | None) -> tuple[np.ndarray, Columns]:
    """A 2-D array of numbers, with the labels from the file itself or from `labels`."""
    readers = {".parquet": _parquet, ".npz": _npz, ".npy": _npy, ".matrix": _matrix}
    with _reading(file):
        if file.suffix.lower() not in readers:
            raise VnnError(f"only {', '.join(readers)} files can be scored")
        array, columns = readers[file.suffix.lower()](file)
        if array.ndim != 2 or not array.size or array.dtype.kind not in "fiu":
            raise VnnError(f"a 2-D array of numbers is needed, not {array.shape} of {array.dtype}")
        if labels is None:
            return array, _checked(columns)
        if columns.keys() & {"label", "id"}:  # another file's rows might be in another order
            raise VnnError("it has ids or labels of its own, so it takes no labels file")
    return array, read_labels(labels)


def read_labels(file: Path) -> Columns:
    """A PSB `.cla`, a `.csv` with a header, a `.npy` vector, or text with one label a line."""
    with _reading(file):
        match file.suffix.lower():
            case ".cla":
                return _cla(file)
            case ".npy":
                return _columns({"label": np.load(file)})
            case ".csv":
                table = read_csv(file.read_bytes(), str(file), _COLUMNS, "label")
                rows = [cells for _, cells in table.rows]
                return _columns({name: [row[name] for row in rows] for name in table.columns})
            case _:
                lines = file.read_text("utf-8-sig").rstrip().split("\n")
                return _columns({"label": lines})


def read_ranked_lists(folder: Path) -> dict[str, list[str]]:
    """SHREC's result files, by query id."""
    lists = {}
    for file in sorted(folder.glob("[!.]*")):
        with _reading(file):
            lines = map(str.split, file.read_text("utf-8-sig").splitlines())
            lists[file.name] = [sys.intern(words[0]) for words in lines if words]
    return lists


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    """Name the file in any failure to read it."""
    parsers = (ValueError, EOFError, zipfile.BadZipFile, pa.ArrowException)
    try:
        file.stat()
        yield
    except OSError as error:
        raise VnnError(f"{file}: {error.strerror or error}") from error
    except (VnnError, *parsers) as error:
        named = f"{file.name}: " in str(error)
        raise VnnError(str(error) if named else f"{file}: {error}") from error


def _parquet(file: Path) -> tuple[np.ndarray, Columns]:
    table = pq.read_table(file)
    if "descriptor" not in table.column_names:
        raise VnnError("it has no descriptor column")
    lengths = pc.list_value_length(table["descriptor"]).unique().to_pylist()
    if len(lengths) != 1 or not lengths[0]:
        raise VnnError("every row needs a descriptor, and all of one length")
    array = pc.list_flatten(table["descriptor"]).to_numpy().reshape(len(table), -1)
    return array, _columns(dict(zip(table.column_names, table.columns, strict=True)))


def _npz(file: Path) -> tuple[np.ndarray, Columns]:
    with np.load(file) as arrays:
        names = [name for name in arrays if name.lower() in _ARRAY_NAMES] or list(arrays)
        if len(names) != 1:
            raise VnnError(f"of its arrays ({', '.join(names)}), name just one 'descriptors'")
        return arrays[names[0]], _columns(arrays)


def _npy(file: Path) -> tuple[np.ndarray, Columns]:
    return np.asarray(np.lib.format.open_memmap(file, mode="r")), {}


def _matrix(file: Path) -> tuple[np.ndarray, Columns]:
    size = file.stat().st_size
    count = math.isqrt(size // 4)
    if not size or size != 4 * count**2:
        raise VnnError(f"{size} bytes are not a square of 32-bit floats")
    return np.asarray(np.memmap(file, "<f4", "r", shape=(count, count))), {}


def _cla(file: Path) -> Columns:
    folder = Location.parse(file.parent)
    models = parse_cla(FolderSource(folder, {}, FolderReader(folder)), file.name)
    return {"id": [model for model, _ in models], "label": [label for _, label in models]}


def _columns(table: Mapping[str, Any]) -> Columns:
    """The columns that we know, as text, so that 3, 3.0 and "3" are one label."""
    known = {name: _COLUMNS.get(name.lower().replace("_", "")) for name in table}
    return {column: _texts(table[name]) for name, column in known.items() if column}


def _texts(values: Any) -> list[str | None]:
    if isinstance(values, np.ndarray):
        if values.size not in (1, *values.shape):  # a row or column vector will do
            raise VnnError(f"labels must be a vector, not an array of shape {values.shape}")
        values = values.ravel().tolist()
    if isinstance(values, list):
        values = pa.array(values, from_pandas=True)  # NaN is no label
    return [(text or "").strip() or None for text in values.cast(pa.string()).to_pylist()]


def _checked(columns: Columns) -> Columns:
    if "label" not in columns:
        raise VnnError("no column is named 'label': add one, or give the labels in another file")
    if len(set(map(len, columns.values()))) > 1:
        raise VnnError(f"its columns ({', '.join(columns)}) differ in length")
    return columns
