"""Shrinking a store. A file is deleted only if its name is one that vnn gives."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator

import pyarrow as pa
from pyarrow import fs

from vnn_core.location import Location
from vnn_core.models.model import Model
from vnn_core.store.log import Listed
from vnn_core.store.parquet import DataFile, read_chunks
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files, Table

TARGET_BYTES = 32 << 20
TARGET_ROW_GROUPS = 512  # a reader parses a file's whole footer to fetch one row
SLACK_SECONDS = 5  # Delta Lake counts whole hours, and a cutoff this recent is none

_PARTIAL = r"\.[0-9a-f]{32}\.partial"
_DATA_FILE = re.compile(rf"part-[0-9a-f]{{32}}\.parquet|{_PARTIAL}")
_INDEX_FILE = (
    r"(?:manifest|photos)\.json|(?:items|names)\.parquet|vectors\.faiss|photos\.safetensors"
    r"|texts\.zip"
)
_MODEL_FILE = "|".join(map(re.escape, Model.FILES))
# Below each of these folders: the name that says whether a file is in use, then the file.
_ARTEFACTS = {
    "indexes": rf"([0-9a-f]{{16}}/(?:{_INDEX_FILE}|{_PARTIAL}))",
    "weights": rf"([0-9a-f]{{16}}-[0-9a-f]{{8}})/({_MODEL_FILE}|{_PARTIAL})",
    "encoders": r"(.+/(?:[0-9a-f]{40}|own)/(?:graph-[0-9a-f]{16}|weights))",
    "checkpoints": rf"([0-9a-f]{{16}})(\.safetensors|-[0-9a-f]{{16}}/.+)|{_PARTIAL}",
    "running": rf"([0-9a-f]{{16}})\.json|{_PARTIAL}",
}


Check = Callable[[], None]  # called just before a commit, which it can stop by raising


def drop_partitions(table: Table, needed: Container[str], cutoff: float, check: Check) -> None:
    """Remove from the table each partition that is not needed, nor written since the cutoff."""
    files = table.listing()
    recent = {file.part for file in files if file.written >= cutoff}
    unused = [file.name for file in files if file.part not in needed and file.part not in recent]
    if unused:
        _swap(table, unused, [], check)


def lost_files(table: Table) -> list[str]:
    """The files of a table that are missing, or not of the size that was committed."""
    listed, selector = table.listing(), fs.FileSelector(table.folder.path, allow_not_found=True)
    sizes = {info.base_name: info.size for info in table.folder.filesystem.get_file_info(selector)}
    lost = {file.name for file in listed if sizes.get(file.name) != file.size}
    return sorted(lost.intersection(table.files() if lost else ()))  # less those merged meanwhile


def drop_lost_files(table: Table) -> int:
    """For a table that caches work. The next job then makes their rows again."""
    if lost := lost_files(table):
        _swap(table, lost, [], lambda: None)
    return len(lost)


def compact(table: Table, keys: Container[str] | None = None, check: Check = lambda: None) -> int:
    """Merge small files, leaving out rows whose key is not in `keys`. Counts the old files."""
    replaced = 0
    for group in _groups(table):
        names = [file.name for file in group]
        if len(names) == 1 and (
            keys is None or all(k in keys for k in table.key_lists.of(names)[0].to_pylist())
        ):
            continue
        chunks = (chunk for name in names for chunk in read_chunks(table.folder / name, table.spec))
        if keys is not None:
            chunks = (c.filter(pa.array([k in keys for k in c["key"].to_pylist()])) for c in chunks)
        _swap(table, names, table.write_file(group[0].part, chunks), check)
        replaced += len(names)
    return replaced


def delete_unlisted_files(table: Table, cutoff: float, in_use: Container[str] = ()) -> int:
    """Delete files that left the table before the cutoff, or were written then and never joined."""
    hours = max(0, math.ceil((time.time() - cutoff - SLACK_SECONDS) / 3600))
    unlisted = {name for name in _unlisted_files(table, hours) if name not in in_use}
    return sum(
        (table.folder / name).delete()
        for name in files_before(table.folder, cutoff, recursive=False)
        if _DATA_FILE.fullmatch(name) and (name in unlisted or name.endswith(".partial"))
    )


def delete_artefacts(store: Store, folder: str, in_use: Container[str], cutoff: float) -> int:
    """Delete old indexes, weights, encoders, checkpoints or heartbeats."""
    return sum(
        (store.root / folder / path).delete()
        for path in files_before(store.root / folder, cutoff, recursive=True)
        if (ours := re.fullmatch(_ARTEFACTS[folder], path)) and (ours[1] or path) not in in_use
    )


def _unlisted_files(table: Table, hours: int) -> list[str]:
    """Files in the folder that the table has not held for this long, ours or not."""
    if not (delta := table.log.open()):
        return []
    return delta.vacuum(hours, dry_run=True, enforce_retention_duration=False, full=True)


def _groups(table: Table) -> Iterator[list[Listed]]:
    by_part = defaultdict(list)
    for file in table.listing():
        by_part[file.part].append(file)
    most_rows = TARGET_ROW_GROUPS * table.spec.rows_per_group
    for files in by_part.values():
        group: list[Listed] = []
        size = rows = 0
        for file in sorted(files, key=lambda file: file.size):
            # Counting a file twice leaves alone those that are half full already.
            if group and (size + 2 * file.size > TARGET_BYTES or rows + 2 * file.rows > most_rows):
                yield group
                group, size, rows = [], 0, 0
            group.append(file)
            size, rows = size + file.size, rows + file.rows
        yield group


def _swap(table: Table, old: list[str], new: list[DataFile], check: Check) -> None:
    """If another vacuum has replaced one of the old files, the new one stays an orphan."""

    def change(present: Files) -> Change:
        check()
        return (new, old) if present.keys() >= set(old) else ([], [])

    table.commit(change)


def files_before(folder: Location, cutoff: float, recursive: bool) -> list[str]:
    selector = fs.FileSelector(folder.path, allow_not_found=True, recursive=recursive)
    return [
        info.path.removeprefix(f"{folder.path}/")
        for info in folder.filesystem.get_file_info(selector)
        if info.is_file and info.mtime_ns / 1e9 < cutoff
    ]
