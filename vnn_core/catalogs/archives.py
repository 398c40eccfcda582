"""Where each file lies in a zip or tar archive, and how to read it from there."""

import bz2
import io
import lzma
import posixpath
import stat
import struct
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO, NamedTuple, Protocol, Self, TypeVar

import pyarrow as pa

from vnn_core.catalogs.readers import join_inside
from vnn_core.errors import Refused, VnnError
from vnn_core.location import Location
from vnn_core.meshes.formats import MAX_FILE_BYTES, check_size

MAX_MEMBERS = 10_000_000
MAX_EXPANSION = 200  # text meshes shrink about 5 to 20 times
FREE_EXPANSION_BYTES = 1 << 30  # up to here, any ratio passes
CHUNK_BYTES = 1 << 22

_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_ZIP_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_SPARSE = -1

T = TypeVar("T")


class BadArchive(VnnError):
    def __init__(self, archive: object, cause: str) -> None:
        super().__init__(archive, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


class Archive(Protocol):
    """A `Location`, or bytes that are read like one."""

    def stream(self) -> AbstractContextManager[tuple[IO[bytes], int]]: ...

    def read_with(self, parse: Callable[[pa.NativeFile], T]) -> T: ...


class Member(NamedTuple):
    offset: int  # of the local header in a zip, of the data in a tar
    size: int
    packed_size: int
    method: int = zipfile.ZIP_STORED
    crc: int | None = None  # a plain tar has none
    version: str = ""  # the archive's stamp, where there is no CRC

    @property
    def stamp(self) -> str:
        return f"{self.size}:{self.version if self.crc is None else self.crc}"


Members = dict[str, Member]


def list_zip(archive: Archive, skipped: Counter[str]) -> Members:
    with _reading(archive) as (file, archive_size), zipfile.ZipFile(file) as directory:
        infos = directory.infolist()
    if any(info.flag_bits & _ZIP_ENCRYPTED for info in infos):
        raise BadArchive(archive, "the archive is encrypted: unpack it and give the folder")
    expanded = expanded_size(info.file_size for info in infos)
    check_limits(archive, archive_size, expanded, len(infos))
    members = {}
    for info in infos:
        name = _zip_name(info).replace("\\", "/")
        if stat.S_ISLNK(info.external_attr >> 16):
            skipped["link[s] in a zip archive"] += 1
        elif not name.endswith("/"):
            members[_tidy(name)] = Member(
                info.header_offset, info.file_size, info.compress_size, info.compress_type, info.CRC
            )
    return members


def list_tar(
    archive: Location,
    skipped: Counter[str],
    describe: Callable[[str, Member, IO[bytes]], Member],
) -> Members:
    """`describe` may read each file as it goes by, and returns what to keep of it."""
    members: Members = {}
    links = {}
    with open_tar(archive) as (tar, archive_size):
        for count, info in enumerate(iter(tar.next, None), 1):
            tar.members.clear()  # type: ignore[attr-defined]  # or tarfile keeps every header
            check_limits(archive, archive_size, info.offset_data + info.size, count)
            name = _tidy(info.name)
            if info.isfile():
                method = _SPARSE if info.issparse() else zipfile.ZIP_STORED
                member = Member(info.offset_data, info.size, info.size, method)
                members[name] = describe(name, member, tar.extractfile(info) or io.BytesIO())
            elif info.islnk():
                links[name] = _tidy(info.linkname)
            elif info.issym():
                links[name] = ""
                with suppress(Refused):
                    links[name] = join_inside(name, info.linkname)
            elif not info.isdir():
                skipped["special file[s]"] += 1
        while tar.fileobj.read(CHUNK_BYTES):  # a compressed stream's checksum is at its end
            check_limits(archive, archive_size, tar.fileobj.tell(), 0)
    for name, target in links.items():
        if target in members:
            members[name] = members[target]
        else:
            skipped["link[s] to no file of the archive"] += 1
    return members


def is_compressed_tar(archive: Location) -> bool:
    """By content, since browsers unpack a download and keep its name."""
    with open_tar(archive) as (tar, _):
        return not isinstance(tar.fileobj, io.BufferedReader)


@contextmanager
def open_tar(archive: Location) -> Iterator[tuple[tarfile.TarFile, int]]:
    """The archive and its size as stored."""
    with (
        _reading(archive) as (file, size),
        tarfile.open(fileobj=file, tarinfo=_StrictTarInfo, encoding="utf-8") as tar,
    ):
        yield tar, size


def expanded_size(sizes: Iterable[int]) -> int:
    """A member over the limit for one file is never unpacked, so it costs only itself."""
    return sum(size for size in sizes if size <= MAX_FILE_BYTES)


def check_readable(member: Member) -> None:
    check_size(member.size)
    if member.method == _SPARSE:
        raise Refused("stored as a sparse file: unpack the archive")
    if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        method = zipfile.compressor_names.get(member.method, f"method {member.method}")  # type: ignore[attr-defined]
        raise Refused(f"compressed with {method}, which is not supported: unpack the archive")


def read_tar_member(file: pa.NativeFile, member: Member) -> bytes:
    return bytes(file.read_at(member.size, member.offset))


def read_zip_member(file: pa.NativeFile, member: Member) -> bytes:
    """Unpacks no more than the declared size, whatever the member holds."""
    damaged = Refused("damaged in the archive: its size or CRC is wrong")
    if not 0 <= member.offset <= file.size() - _ZIP_LOCAL_HEADER.size - member.packed_size:
        raise damaged
    lengths = _ZIP_LOCAL_HEADER.unpack(file.read_at(_ZIP_LOCAL_HEADER.size, member.offset))
    start = member.offset + _ZIP_LOCAL_HEADER.size + sum(lengths)
    data = bytes(file.read_at(member.packed_size, min(start, file.size())))
    try:
        if member.method == zipfile.ZIP_DEFLATED:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        elif member.method == zipfile.ZIP_BZIP2:
            data = bz2.BZ2Decompressor().decompress(data, member.size + 1)
    except (zlib.error, OSError):
        raise damaged from None
    if (len(data), zlib.crc32(data)) != (member.size, member.crc):
        raise damaged
    return data


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the archive's end, which shortens the list."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error


@contextmanager
def _reading(archive: Archive) -> Iterator[tuple[IO[bytes], int]]:
    damage = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError)
    try:
        with archive.stream() as opened:
            yield opened
    except (*damage, ValueError, NotImplementedError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise BadArchive(archive, f"the archive is truncated or damaged: {cause}") from error
    except OSError as error:  # gzip and bz2 report damage so too
        raise BadArchive(archive, f"the archive cannot be read: {error}") from error


def check_limits(archive: object, archive_size: int, expanded: int, count: int) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * archive_size):
        raise BadArchive(
            archive,
            f"too large: it expands to over {MAX_EXPANSION} times its size "
            f"({expanded:,} bytes or more); if that is right, unpack it and give the folder",
        )
    if count > MAX_MEMBERS:
        raise BadArchive(archive, f"too large: over the limit of {MAX_MEMBERS:,} files")


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without the flag that says so."""
    if not info.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _tidy(name: str) -> str:
    return posixpath.normpath(name).lstrip("/")
