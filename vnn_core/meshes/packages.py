"""A zip archive that is one model: 3MF, USDZ or zipped STEP."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_expansion

ZIP = b"PK\x03\x04"


class Package:
    def __init__(self, data: bytes, kind: str = "zip archive") -> None:
        self._data, self._kind = data, kind
        self._expanded = self._compressed = 0
        with self._refusing():
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        self.members = self._archive.infolist()

    def read(self, member: zipfile.ZipInfo) -> bytes:
        with self.open(member) as file:
            return file.read(member.file_size)

    @contextmanager
    def open(self, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        """Within the limits, if each read names a size: zipfile heeds that only for Deflate."""
        is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & 1 or not is_plain:
            raise Refused("unsupported feature: an encrypted part, or compression but Deflate")
        self._expanded += member.file_size
        self._compressed = min(self._compressed + member.compress_size, len(self._data))
        check_expansion(self._expanded, self._compressed)
        with self._refusing(), self._archive.open(member) as file:
            yield file

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            is_zip = self._data.startswith(b"PK")
            cause = f"truncated or malformed {self._kind}" if is_zip else "not a model"
            raise Refused(f"{cause}: {error}") from error
