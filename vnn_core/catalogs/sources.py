"""The files of a catalog as one listing saw them."""

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

from vnn_core.catalogs.readers import FolderReader, Missing, Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused, VnnError
from vnn_core.location import BROKEN_LINK, Location, printable
from vnn_core.meshes.formats import check_size

WITNESSES = 64

Batches = Sequence[Sequence[ShapeRecord]]


def relative(path: str, source: Location) -> str:
    """Where a file is within a source, if it is. Only a manifest's paths are full URIs."""
    return path.removeprefix((source.parent / "").uri)


class Listed(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def stamp(self) -> str: ...


@dataclass
class Source(ABC):
    location: Location
    files: Mapping[str, Listed] = field(repr=False)

    @abstractmethod
    def uri_of(self, path: str) -> str:
        """A file's full name, for display."""

    @abstractmethod
    def readers(self, batches: Batches) -> Iterator[tuple[int, Reader]]:
        """Each batch's index and a reader for its files, lazily and in any order."""

    @property
    def uri(self) -> str:
        return self.location.uri

    def size(self, path: str) -> int:
        """In bytes, and 0 for a file that is absent."""
        return self.files[path].size if path in self.files else 0

    def stamp(self, paths: Iterable[str]) -> str:
        """Changes when one of these files may have changed, come or gone."""
        text = "".join([f"{path}\0{self._stamp(path)}\0" for path in paths])
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]

    def check(self, path: str) -> None:
        """Refused if the listing already shows that this file cannot be read."""
        if printable(path) != path:
            raise Refused("the name is not valid UTF-8: rename the file")
        if path not in self.files:
            raise Missing
        if self.files[path].stamp == BROKEN_LINK:
            raise Refused("a link to a file that does not exist")
        check_size(self.size(path))

    def read(self, path: str) -> bytes:
        """One file that describes the catalog, read in this process."""
        [(_, reader)] = self.readers([[ShapeRecord(path, (path,))]])
        try:
            return reader.read(path)
        except Refused as cause:
            raise VnnError(f"{self.uri_of(path)}: {cause}") from None

    def _stamp(self, path: str) -> str | None:
        return self.files[path].stamp if path in self.files else None


@dataclass
class FolderSource(Source):
    """Loose files on disk or S3."""

    reader: FolderReader

    def uri_of(self, path: str) -> str:
        return self.reader.locate(path).uri

    def readers(self, batches: Batches) -> Iterator[tuple[int, Reader]]:
        spread = islice(self.files, 0, None, len(self.files) // WITNESSES + 1)
        reader = replace(self.reader, witnesses=deque(sorted(spread, key=self.size)))
        return ((index, reader) for index in range(len(batches)))

    def _stamp(self, path: str) -> str | None:
        """On disk, a side file may be in a hidden or linked folder, or be named in another case."""
        if path in self.files or self.location.is_s3:
            return super()._stamp(path)
        with suppress(VnnError):  # reading it says why
            return self._look_up(path)
        return None

    def _look_up(self, path: str) -> str | None:
        entry = self.reader.locate(path).entry()
        return entry.stamp if entry else None


class PickedSource(FolderSource):
    """Files named one by one. Their side files are in no listing, so those are looked up."""

    def _stamp(self, path: str) -> str | None:
        return self.files[path].stamp if path in self.files else self._look_up(path)
