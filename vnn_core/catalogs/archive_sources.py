"""Archives as sources: read in place by workers, or streamed to them if a tar is compressed."""

import re
import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from vnn_core.catalogs import archives, names
from vnn_core.catalogs.archives import CHUNK_BYTES, Member, Members
from vnn_core.catalogs.readers import CarriedReader, Missing, Reader, join_inside
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Batches, Source
from vnn_core.errors import Refused, VnnError
from vnn_core.location import FileEntry, Location
from vnn_core.meshes.formats import MAX_FILE_BYTES, format_suffix
from vnn_core.meshes.names import bare_name, decoded
from vnn_core.meshes.reading import side_file_names, unpacked

_MAY_HAVE_GEOMETRY_BESIDE = (".gltf", ".glb", ".step", ".stp", ".stpz")
_USD = (".usd", ".usda", ".usdc", ".usdz")
_MAY_HAVE_MATERIALS_BESIDE = (".gltf", ".glb", ".obj", ".dae", ".fbx", ".ply", *_USD)
_NAME_OF_STEP_FILE = re.compile(rb"'([^'\r\n]{1,255}\.(?:stp|step|stpz)(?:\.gz)?)'", re.IGNORECASE)
_MOST_NEIGHBOURS = 256
_MOST_NEIGHBOUR_BYTES = 64 << 20
_MOST_KEPT_BYTES = 64 << 20


def open_archive(archive: Location, entry: FileEntry, skipped: Counter[str]) -> Source:
    if _is_zip(archive) or not archives.is_compressed_tar(archive):
        return InPlaceArchive(archive, _list(archive, entry.stamp, skipped), entry.stamp)
    notes = _StreamNotes()
    members = archives.list_tar(archive, skipped, notes.take)
    return StreamedArchive(archive, members, entry.stamp, notes)


@dataclass
class _Archive(Source):
    files: Members = field(repr=False)
    version: str  # the archive's own stamp when it was listed

    def uri_of(self, path: str) -> str:
        return f"{self.uri}!/{path}"

    def check(self, path: str) -> None:
        super().check(path)
        archives.check_readable(self.files[path])

    def _members_for(self, batch: Sequence[ShapeRecord]) -> Members:
        own = [path for record in batch if not record.error for path in record.paths]
        sides = [side for path in own for side in self._likely_side_files(path)]
        return {path: self.files[path] for path in own + sides if path in self.files}

    def _likely_side_files(self, path: str) -> list[str]:
        """Buffers, layers, materials and images, from the widest neighbourhood that is small."""
        if format_suffix(path) not in _MAY_HAVE_MATERIALS_BESIDE:
            return []
        folder = path[: path.rfind("/") + 1]
        parent = folder[: folder.rfind("/", 0, -1) + 1]
        namesake = folder + names.stem(path)
        for prefix in (parent, folder, namesake, f"{namesake}."):
            start, end = (bisect_left(self._materials, p) for p in (prefix, f"{prefix}\U0010ffff"))
            if end - start <= _MOST_NEIGHBOURS:
                found = self._materials[start:end]
                if sum(map(self.size, found)) <= _MOST_NEIGHBOUR_BYTES:
                    return found
        return []

    @cached_property
    def _materials(self) -> list[str]:
        suffixes = {".bin", ".mtl", ".tga", *_USD, *names.IMAGE_SUFFIXES}
        return sorted(path for path in self.files if names.suffix(path) in suffixes)


class InPlaceArchive(_Archive):
    """A zip, or a tar that is not compressed."""

    def readers(self, batches: Batches) -> Iterator[tuple[int, Reader]]:
        for index, batch in enumerate(batches):
            yield index, InPlaceReader(self.location, self.version, self._members_for(batch))


@dataclass(frozen=True)
class InPlaceReader(Reader):
    archive: Location
    version: str
    members: Members

    def read(self, path: str) -> bytes:
        if not self._unchanged:
            raise _changed(self.archive)
        member = self.members.get(path) or _all_members(self.archive, self.version).get(path)
        if member is None:
            raise Missing
        archives.check_readable(member)
        read = archives.read_zip_member if _is_zip(self.archive) else archives.read_tar_member
        return self.archive.read_with(lambda file: read(file, member))

    @cached_property
    def _unchanged(self) -> bool:
        return _is_version(self.archive, self.version)


@dataclass
class _StreamNotes:
    """What listing learns from the content of a compressed tar, which it must unpack anyway."""

    side_files: dict[int, list[str]] = field(default_factory=dict)  # names, by the mesh's offset
    kept: dict[str, bytes] = field(default_factory=dict)  # files that describe the catalog
    kept_bytes: int = 0

    def take(self, path: str, member: Member, content: IO[bytes]) -> Member:
        crc = 0
        if names.is_classification(path) and self.kept_bytes + member.size <= _MOST_KEPT_BYTES:
            self.kept[path] = content.read()
            self.kept_bytes += member.size
            crc = zlib.crc32(self.kept[path])
        elif format_suffix(path) in _MAY_HAVE_GEOMETRY_BESIDE and member.size <= MAX_FILE_BYTES:
            data = content.read()
            crc = zlib.crc32(data)
            with suppress(Refused):  # the worker will refuse it likewise
                self.side_files[member.offset] = _named_in(data, path)
        while chunk := content.read(CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
        return member._replace(crc=crc)


@dataclass
class StreamedArchive(_Archive):
    """A compressed tar, which can only be read from its start."""

    notes: _StreamNotes = field(repr=False)

    def read(self, path: str) -> bytes:
        return self.notes.kept[path] if path in self.notes.kept else super().read(path)

    def readers(self, batches: Batches) -> Iterator[tuple[int, Reader]]:
        """One pass. A file waits on disk, not in memory, until the rest of its batch has come."""
        if not _is_version(self.location, self.version):
            raise _changed(self.location)
        needs = [self._members_for(batch) for batch in batches]
        users = Counter(member for members in needs for member in set(members.values()))
        completed_by = defaultdict(list)
        for index, members in enumerate(needs):
            if members:
                completed_by[max(members.values())].append(index)
            else:
                yield index, CarriedReader({})
        with TemporaryDirectory(prefix="vnn-") as folder:
            for member, data in self._stream(sorted(users)):
                Path(folder, str(member.offset)).write_bytes(data)
                del data
                for index in completed_by[member]:
                    files = {m: Path(folder, str(m.offset)) for m in needs[index].values()}
                    reader = CarriedReader(
                        {path: files[m].read_bytes() for path, m in needs[index].items()}
                    )
                    for used, file in files.items():
                        users[used] -= 1
                        if not users[used]:
                            file.unlink()
                    yield index, reader

    def _stream(self, members: list[Member]) -> Iterator[tuple[Member, bytes]]:
        with archives.open_tar(self.location) as (tar, _):
            for member in members:
                tar.fileobj.seek(member.offset)
                yield member, tar.fileobj.read(member.size)

    def _likely_side_files(self, path: str) -> list[str]:
        named, waiting = set[str](), [path]
        while waiting:  # an assembly's part may be an assembly too
            if (user := waiting.pop()) in self.files and user not in named:
                named.add(user)
                for name in self.notes.side_files.get(self.files[user].offset, ()):
                    with suppress(Refused):  # the worker will say why
                        waiting += [join_inside(user, form) for form in names.spellings(name)]
        sides = [*super()._likely_side_files(path), *sorted(named)]
        return [side for side in sides if self._is_readable(side)]

    def _is_readable(self, path: str) -> bool:
        with suppress(Refused):
            self.check(path)
            return True
        return False


def _named_in(data: bytes, path: str) -> list[str]:
    """The files that may hold some of this one's geometry."""
    if names.format_of(path) != "step":
        return side_file_names(data, names.file_name(path))
    cited = [decoded(name) for name in _NAME_OF_STEP_FILE.findall(unpacked(data))]
    return [*cited, *map(bare_name, cited)]


def _is_zip(archive: Location) -> bool:
    return names.is_zip(archive.name)


def _list(archive: Location, version: str, skipped: Counter[str]) -> Members:
    if _is_zip(archive):
        return archives.list_zip(archive, skipped)
    # Tar's times are in whole seconds, and often all zero, so they cannot show a change.
    return archives.list_tar(archive, skipped, lambda _, m, __: m._replace(version=version))


@lru_cache(maxsize=1)
def _all_members(archive: Location, version: str) -> Members:
    """Once a process, and only if a mesh names a side file that is far from it."""
    return _list(archive, version, Counter())


def _is_version(archive: Location, version: str) -> bool:
    entry = archive.entry()
    return entry is not None and entry.stamp == version


def _changed(archive: Location) -> VnnError:
    return VnnError(f"{archive}: the archive has changed or gone since it was listed")
