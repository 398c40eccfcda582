"""Small picklable objects through which a worker reads a source's files."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vnn_core.errors import Forbidden, Refused, VnnError
from vnn_core.location import Location
from vnn_core.meshes.formats import check_size

_URL_OR_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/|[A-Za-z]:")


class Missing(Refused):
    def __init__(self, message: str = "the file does not exist") -> None:
        super().__init__(message)


class _Opened(Exception):
    """Ends a read before any content."""


class Reader(ABC):
    @abstractmethod
    def read(self, path: str) -> bytes:
        """A file's content. Refused if the fault is that file's alone."""

    def side_path(self, path: str, name: str) -> str:
        """The path of the file that `path` calls `name`. Refused unless it is inside the source."""
        return join_inside(path, name)


def join_inside(path: str, name: str) -> str:
    name = name.replace("\\", "/")
    if _URL_OR_ABSOLUTE.match(name):
        raise Refused("it is a URL or an absolute path")
    if re.search("[\0\ud800-\udfff]", name):
        raise Refused("it is not a file name")
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
    if joined.partition("/")[0] in ("..", ""):
        raise Refused("it is outside the source")
    return joined


@dataclass(frozen=True)
class FolderReader(Reader):
    """Paths are relative to a folder or an S3 prefix."""

    root: Location
    # Other files of the source, which tell one forbidden file from a job without rights.
    witnesses: deque[str] = field(default_factory=deque, compare=False, repr=False)

    def locate(self, path: str) -> Location:
        return self.root / path

    def in_place(self, path: str) -> Location:
        """A file to read a little of, whatever its size. Refused as `read` would refuse it."""

        def stop(_size: int) -> None:
            raise _Opened

        with suppress(_Opened):
            self.read(path, stop)
        return self.locate(path)

    def read(self, path: str, check: Callable[[int], None] = check_size) -> bytes:
        try:
            return self._read(path, check)
        except Forbidden as cause:
            if self.witnesses and not self._has_rights():
                raise VnnError(
                    f"{self.root}: every file that was tried is forbidden, so check the rights "
                    f"that the job has: {self.locate(path)}: {cause}"
                ) from None
            raise

    def _read(self, path: str, check: Callable[[int], None] = check_size) -> bytes:
        file = self.locate(path)
        try:
            return file.read_input(check)
        except FileNotFoundError:
            if not file.is_s3 and not os.path.isdir(self.root.path):
                raise VnnError(f"{self.root}: the folder is not on this machine") from None
            raise Missing from None

    def _has_rights(self) -> bool:
        """The witness that proves it stays in front, for the next forbidden file."""
        for _ in range(len(self.witnesses)):
            if self._is_allowed(self.witnesses[0]):
                return True
            self.witnesses.rotate(-1)
        return False

    def _is_allowed(self, path: str) -> bool:
        try:
            self._read(path)
        except Refused as cause:  # what is archived or too large is not forbidden
            return not isinstance(cause, Forbidden | Missing)
        return True

    def side_path(self, path: str, name: str) -> str:
        side = join_inside(path, name)
        if not self.root.is_s3:
            real = Path(os.path.realpath((self.root / side).path))
            # The mesh's folder may itself be linked into the source, which makes it a part.
            homes = (self.root, (self.root / path).parent)
            if not any(real.is_relative_to(os.path.realpath(home.path)) for home in homes):
                raise Refused("it is a link that leaves the source")
        return side


class ManifestReader(FolderReader):
    """Paths are full URIs. A mesh outside `root` may take side files from its own folder only."""

    def locate(self, path: str) -> Location:
        return Location(path)

    def side_path(self, path: str, name: str) -> str:
        home = self.root if path.startswith((self.root / "").uri) else Location(path).parent
        return (home / FolderReader(home).side_path(path.removeprefix((home / "").uri), name)).uri


@dataclass(frozen=True)
class CarriedReader(Reader):
    """Holds the files themselves."""

    files: dict[str, bytes]

    def read(self, path: str) -> bytes:
        if path not in self.files:
            raise Missing
        return self.files[path]
