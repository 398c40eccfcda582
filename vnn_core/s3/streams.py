"""An object as a file of Python's own, for libraries that read a little at a time."""

import io
from typing import Any

from vnn_core.errors import VnnError
from vnn_core.s3 import objects

BUFFER_BYTES = 1 << 22


def buffered(path: str, size: int) -> io.BufferedReader:
    return io.BufferedReader(_Ranges(path, size), BUFFER_BYTES)


class _Ranges(io.RawIOBase):
    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("cannot seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        span = f"bytes={self._position}-{self._position + count - 1}"
        try:
            data = objects.read(self._path, Range=span)
        except OSError as error:  # zipfile and tarfile would take it for a damaged archive
            raise VnnError(str(error)) from error
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
