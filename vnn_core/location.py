"""A file or folder on local disk or S3. All storage access goes through here.

`vnn_core.s3` is imported where it is used, so that work on a folder does not wait for boto3.
"""

from __future__ import annotations

import errno
import io
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import pyarrow as pa
from pyarrow import fs

from vnn_core.errors import Forbidden, VnnError

S3_SCHEME = "s3://"
BROKEN_LINK = "broken link[s]"
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)

T = TypeVar("T")


class FileEntry(NamedTuple):
    path: str  # relative to the folder that was walked, with forward slashes
    size: int
    stamp: str  # changes when the content may have: size with mtime or ETag


@dataclass(frozen=True)
class Location:
    uri: str

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Location:
        text = os.fspath(text)
        if not text.strip():
            raise VnnError("a folder or S3 URI is needed, but the name is empty")
        if printable(text) != text:
            raise VnnError(f"{printable(text)}: the name is not valid UTF-8; rename it")
        if text.lower().startswith(S3_SCHEME):
            path = text[len(S3_SCHEME) :].rstrip("/")
            if not path.partition("/")[0]:
                raise VnnError(f"{text}: the bucket's name is missing")
            return cls(S3_SCHEME + path)
        if "://" in text:
            raise VnnError(f"{text}: only folders and {S3_SCHEME} URIs are supported")
        return cls(Path(os.path.abspath(os.path.expanduser(text))).as_posix())

    def __truediv__(self, child: str) -> Location:
        return Location(f"{self.uri.rstrip('/')}/{child}")

    def __str__(self) -> str:
        return self.uri

    @property
    def is_s3(self) -> bool:
        return self.uri.startswith(S3_SCHEME)

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.uri.rpartition("/")[0] or "/")

    @property
    def path(self) -> str:
        """This location as `filesystem` names it."""
        return self.uri.removeprefix(S3_SCHEME)

    @property
    def filesystem(self) -> fs.FileSystem:
        if not self.is_s3:
            return fs.LocalFileSystem()
        from vnn_core.s3 import clients

        return clients.filesystem(self.path.partition("/")[0])

    @property
    def delta_options(self) -> dict[str, str]:
        """The same access as `filesystem` has, as `deltalake` takes it."""
        if not self.is_s3:
            return {}
        from vnn_core.s3 import clients

        return clients.delta_options(self.path.partition("/")[0])

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).is_file)

    def open(self) -> pa.NativeFile:
        """A read of a few bytes from this fails on a busy S3: use `read_with` or `stream`."""
        return self.filesystem.open_input_file(self.path)

    def read_with(self, parse: Callable[[pa.NativeFile], T]) -> T:
        """What `parse` makes of the open file, by random access. It may be called again."""
        with self.open() as file:
            if not self.is_s3:
                return parse(file)
            from vnn_core.s3.failures import patiently

            return patiently(lambda: parse(file))

    @contextmanager
    def stream(self) -> Iterator[tuple[IO[bytes], int]]:
        """A buffered file that can seek, and its size."""
        with self.open() as file:
            if self.is_s3:
                from vnn_core.s3.streams import buffered

                yield buffered(self.path, file.size()), file.size()
            else:
                yield io.BufferedReader(file), file.size()

    def read_bytes(self) -> bytes:
        if not self.is_s3:
            return self.read_with(pa.NativeFile.read)
        from vnn_core.s3 import objects

        return objects.read(self.path)

    def read_input(self, check_size: Callable[[int], None]) -> bytes:
        """A user's file, whose own faults are told from the storage's: FileNotFoundError, or
        Unavailable. `check_size` may raise before any content is read.
        """
        if self.is_s3:
            from vnn_core.s3 import objects

            return objects.download(self.path, check_size)
        if not self.entry():  # opening a pipe would hang
            raise FileNotFoundError
        try:
            with self.open() as file:
                check_size(file.size())
                return bytes(file.read())
        except PermissionError:
            raise Forbidden("no permission to read the file") from None

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        """Write so that a reader sees all of the file or none of it."""
        if self.is_s3:
            from vnn_core.s3 import objects

            objects.write(self.path, data)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def create(self, data: bytes) -> bool:
        """Write the file unless it exists, and say so. Of two writers, the first wins."""
        if self.is_s3:
            from vnn_core.s3 import objects

            return objects.create(self.path, data)
        whole = self.parent / f".{uuid.uuid4().hex}.partial"
        whole.write_bytes(data)
        try:
            os.link(whole.path, self.path)
        except FileExistsError:
            return False
        finally:
            whole.delete()
        return True

    def delete(self) -> bool:
        """Whether the file was still there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)
            return True
        return False

    def require_conditional_writes(self) -> None:
        """Check, on this existing file, what Delta Lake's commits on S3 rest on."""
        if not self.is_s3:
            return
        from vnn_core.s3 import objects

        if not objects.honours_conditional_writes(self.path, self.read_bytes()):
            raise VnnError(
                f"{self.parent}: this S3 service ignores conditional writes (If-None-Match), so "
                "two jobs could overwrite each other's commits. Use a folder, or a service that "
                "has them"
            )

    def delete_folder(self) -> None:
        self.filesystem.delete_dir(self.path)

    def entry(self) -> FileEntry | None:
        """This file as `walk` of its folder would list it. None if it is no file."""
        if not self.is_s3:
            try:
                status = os.stat(self.path)
            except UnicodeEncodeError:
                raise VnnError(f"{self}: this locale cannot spell it: set PYTHONUTF8=1") from None
            except OSError as error:
                if error.errno in _NO_SUCH_FILE:
                    return None
                raise VnnError(f"{self}: cannot be read: {error.strerror}") from error
            return _local_entry(self.name, status) if stat.S_ISREG(status.st_mode) else None
        from vnn_core.s3 import objects

        item = objects.find(self.path)
        return _s3_entry(self.name, item) if item else None

    def files_after(self, name: str) -> list[FileEntry]:
        """This folder's files whose names sort after `name`. On NFS, only a listing is current."""
        if not self.is_s3:
            names = os.listdir(self.path) if os.path.isdir(self.path) else []
            entries = ((self / later).entry() for later in sorted(names) if later > name)
            return [entry for entry in entries if entry]
        from vnn_core.s3 import objects

        listed = objects.below(self.path, StartAfter=f"{self.path.partition('/')[2]}/{name}")
        return [_s3_entry(path, item) for path, item in listed]

    def walk(
        self,
        enter: Callable[[str], bool] = lambda path: True,
        on_skip: Callable[[str, str], None] = lambda path, reason: None,
    ) -> Iterator[FileEntry]:
        """Every file below this folder, or a VnnError if some cannot be listed.

        On disk, a sub-folder is opened only if `enter(path)`, and `on_skip(path, reason)` hears of
        what is no file. Names that are not UTF-8 come as `os.fsdecode` gives them: see `printable`.
        """
        if not self.is_s3:
            return _walk_folder(self.path, enter, on_skip)
        from vnn_core.s3 import objects

        listed = objects.below(self.path)
        return (_s3_entry(path, item) for path, item in listed if not item["Key"].endswith("/"))


def printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 written as escapes."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _local_entry(path: str, status: os.stat_result) -> FileEntry:
    return FileEntry(path, status.st_size, f"{status.st_size}:{status.st_mtime_ns}")


def _s3_entry(path: str, item: dict[str, Any]) -> FileEntry:
    return FileEntry(path, item["Size"], f"{item['Size']}:{item['ETag'].strip(chr(34))}")


def _walk_folder(
    root: str, enter: Callable[[str], bool], on_skip: Callable[[str, str], None]
) -> Iterator[FileEntry]:
    """Links are followed, but a folder is listed once, under its own name if it has one here."""
    real_root = Path(os.path.realpath(root))
    seen = {real_root, *real_root.parents}
    folders, links = [("", real_root)], list[tuple[str, Path]]()
    while folders or links:
        prefix, real = (folders or links).pop()
        if prefix and real in seen:
            on_skip(prefix[:-1], "link[s] to a folder that is already listed")
            continue
        seen.add(real)
        try:
            for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
                path = prefix + entry.name
                if entry.is_symlink() and not os.path.exists(entry.path):
                    on_skip(path, BROKEN_LINK)
                elif entry.is_file():
                    with suppress(FileNotFoundError):  # deleted a moment ago
                        yield _local_entry(path, entry.stat())
                elif not entry.is_dir():
                    on_skip(path, "special file[s]")
                elif enter(path):
                    if entry.is_symlink():
                        links.append((f"{path}/", Path(os.path.realpath(entry.path))))
                    else:
                        folders.append((f"{path}/", real / entry.name))
        except OSError as error:
            folder = printable(f"{root}/{prefix}".rstrip("/"))
            raise VnnError(f"{folder}: cannot be listed: {error.strerror}") from error
