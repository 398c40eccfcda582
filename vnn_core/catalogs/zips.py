"""Zip archives inside a source. A file in one has a path such as `kit.zip!/parts/a.stl`."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple, TypeVar

import pyarrow as pa

from vnn_core.catalogs import archives, names
from vnn_core.catalogs.archives import Archive, BadArchive, Members
from vnn_core.catalogs.readers import FolderReader, Missing, Reader, join_inside
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Batches, FolderSource, Source
from vnn_core.errors import Refused
from vnn_core.location import printable

INSIDE = "!/"
MAX_DEPTH = 4  # of zips in zips
LISTING_THREADS = 8

_BOUNDARY = re.compile(r"(?<=\.zip)!/", re.IGNORECASE)

T = TypeVar("T")


class Packed(NamedTuple):
    size: int
    stamp: str
    error: str | None = None  # why this file cannot be read, or this zip cannot be opened


class Contents(NamedTuple):
    """All that lies in one zip of a source, at any depth."""

    stamp: str  # the zip's own
    files: dict[str, Packed]
    error: str | None = None


Zips = Mapping[str, Contents]  # by URI


def outermost(path: str) -> str:
    """The file of the source that holds this one, or else this one."""
    return _BOUNDARY.split(path, 1)[0] if INSIDE in path else path


@dataclass
class WithZips(Source):
    """A source, and the files in its zips."""

    outer: Source
    zips: Zips = field(repr=False)
    broken: dict[str, str]  # the zips that could not be opened, by path, with the cause

    @classmethod
    def of(cls, outer: Source, paths: Sequence[str], known: Zips) -> "WithZips":
        """Opens the zips at `paths`, but for those that are known and have not changed."""
        found = {path: known.get(outer.uri_of(path)) for path in paths}
        zips = {p: zip for p, zip in found.items() if zip and zip.stamp == outer.files[p].stamp}
        zips |= _list_zips(outer, [path for path in paths if path not in zips])
        packed = {f"{p}{INSIDE}{n}": file for p in paths for n, file in zips[p].files.items()}
        causes = {path: one.error for path, one in (zips | packed).items() if names.is_zip(path)}
        return cls(
            outer.location,
            {**outer.files, **packed},
            outer,
            {outer.uri_of(path): zips[path] for path in paths if not zips[path].error},
            {path: cause for path, cause in causes.items() if cause},
        )

    def uri_of(self, path: str) -> str:
        return self.outer.uri_of(path)

    def check(self, path: str) -> None:
        if cause := self.broken.get(outermost(path)):
            raise Refused(cause)
        if not isinstance(file := self.files.get(path), Packed):
            self.outer.check(path)
        elif file.error:
            raise Refused(file.error)

    def readers(self, batches: Batches) -> Iterator[tuple[int, Reader]]:
        holders = [[replace(r, paths=tuple(map(outermost, r.paths))) for r in b] for b in batches]
        return ((index, ZipReader(reader)) for index, reader in self.outer.readers(holders))

    def read(self, path: str) -> bytes:
        return self.outer.read(path) if outermost(path) == path else super().read(path)

    def _stamp(self, path: str) -> str | None:
        return super()._stamp(path) if INSIDE in path else self.outer._stamp(path)


@dataclass
class ZipReader(Reader):
    """Reads inside zips too. It keeps open only those that hold the last file."""

    outer: Reader
    _open: dict[str, tuple[Archive, Members]] = field(default_factory=dict, repr=False)

    def read(self, path: str) -> bytes:
        *holders, name = _BOUNDARY.split(path)
        if not holders:
            return self.outer.read(path)
        archive, members = self.open(INSIDE.join(holders))
        if name not in members:
            raise Missing
        archives.check_readable(members[name])
        return archive.read_with(lambda file: archives.read_zip_member(file, members[name]))

    def open(self, path: str) -> tuple[Archive, Members]:
        if path not in self._open:
            self._open = {p: v for p, v in self._open.items() if path.startswith(p + INSIDE)}
            if isinstance(self.outer, FolderReader) and outermost(path) == path:
                archive: Archive = self.outer.in_place(path)
            else:
                archive = _InMemory(self.read(path))
            with _refusing():
                self._open[path] = archive, archives.list_zip(archive, Counter())
        return self._open[path]

    def side_path(self, path: str, name: str) -> str:
        if (holder := outermost(path)) == path:
            self.outer.side_path(path, outermost(name.replace("\\", "/")))
            return self.outer.side_path(path, name)
        try:
            return holder + INSIDE + join_inside(path.removeprefix(holder + INSIDE), name)
        except Refused:
            raise Refused("it is outside the zip archive") from None


@dataclass(frozen=True)
class _InMemory:
    data: bytes = field(repr=False)

    @contextmanager
    def stream(self) -> Iterator[tuple[IO[bytes], int]]:
        yield io.BytesIO(self.data), len(self.data)

    def read_with(self, parse: Callable[[pa.NativeFile], T]) -> T:
        return parse(pa.BufferReader(self.data))


def _list_zips(source: Source, paths: Sequence[str]) -> dict[str, Contents]:
    def listed(task: tuple[int, Reader]) -> tuple[str, Contents]:
        path, own = paths[task[0]], source.files[paths[task[0]]]
        try:
            if printable(path) != path:
                source.check(path)
            return path, Contents(own.stamp, _walk(ZipReader(task[1]), path, own.size))
        except Refused as cause:
            return path, Contents(own.stamp, {}, str(cause))

    tasks = source.readers([[ShapeRecord(path, (path,))] for path in paths]) if paths else ()
    if not isinstance(source, FolderSource):  # its readers may hold the zips themselves
        return dict(map(listed, tasks))
    with ThreadPoolExecutor(LISTING_THREADS) as pool:
        return dict(pool.map(listed, tasks))


def _walk(reader: ZipReader, path: str, size: int) -> dict[str, Packed]:
    """The limits for an archive hold for a zip together with all the zips in it."""
    files, expanded = dict[str, Packed](), 0
    waiting = [("", 1)]
    while waiting:
        prefix, depth = waiting.pop()
        try:
            if depth > MAX_DEPTH:
                raise Refused(f"too large: over the limit of {MAX_DEPTH} zips within each other")
            _, members = reader.open(f"{path}{INSIDE}{prefix}".removesuffix(INSIDE))
        except Refused as cause:
            if not (name := prefix.removesuffix(INSIDE)):
                raise
            files[name] = files[name]._replace(error=str(cause))
            continue
        expanded += archives.expanded_size(member.size for member in members.values())
        with _refusing():
            archives.check_limits(path, size, expanded, len(files) + len(members))
        for name, member in members.items():
            files[prefix + name] = Packed(member.size, member.stamp, _fault(member))
            if names.is_zip(name) and not names.is_litter(name):
                waiting.append((prefix + name + INSIDE, depth + 1))
    return files


def _fault(member: archives.Member) -> str | None:
    try:
        archives.check_readable(member)
    except Refused as cause:
        return str(cause)
    return None


@contextmanager
def _refusing() -> Iterator[None]:
    """A bad archive ends a job only if it is the whole source."""
    try:
        yield
    except BadArchive as error:
        raise Refused(error.cause) from None
