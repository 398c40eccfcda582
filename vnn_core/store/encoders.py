"""The encoders of a store: which revision made its features, and the files of that revision."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from vnn_core.cache import SEAL_SIZE, cached, sealed, unsealed
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.models.config import EncoderSpec
from vnn_core.models.shelf import Part, Shelf

FOLDER, RECORD = "encoders", "revision"


@dataclass
class StoreShelf(Shelf):
    """The store first, then the machine. Whoever writes features or trains must be a `writer`.

    A writer records the revision before it uses it, and adds or repairs the files that it reads.
    """

    root: Location
    writer: bool = False
    revisions: dict[str, str] = field(default_factory=dict)

    def revision(self, encoder: str) -> str:
        if encoder not in self.revisions:
            self.revisions[encoder] = self._settle(encoder)
        return self.revisions[encoder]

    def read(self, part: Part) -> bytes:
        file = self.root / self.path(part)
        with suppress(FileNotFoundError):
            return _fetch(file)
        # What a part is made from is not stored with it: a CPU has no use for the weights.
        data = Shelf.read(replace(self, writer=False), part)
        if self.writer:
            file.write_bytes(sealed(data))
        return data

    def keep(self, part: Part) -> None:
        if not (self.root / self.path(part)).is_file():
            self.read(part)

    def _settle(self, encoder: str) -> str:
        record = self.root / FOLDER / encoder / RECORD
        if not record.is_file():
            revision = super().revision(encoder)
            if not self.writer or record.create(revision.encode()):
                return revision
        revision = record.read_bytes().decode(errors="replace").strip()
        if not re.fullmatch("[0-9a-f]{40}", revision):
            raise VnnError(f"{record} is damaged: write in it the name of the folder beside it")
        return revision


def unneeded_files(root: Location, specs: Iterable[EncoderSpec]) -> list[Location]:
    """The files under `encoders/` that none of these encoders uses.

    A record of a revision is never among them, since features of it may remain. Deleting a file
    that is in use costs a download, and changes no result.
    """
    from vnn_core.models.encoders import encoder_parts

    needed = {(part.encoder, part.name) for spec in specs for part in encoder_parts(spec)}
    folder = root / FOLDER
    if not folder.is_s3 and not folder.filesystem.get_file_info(folder.path).type:
        return []
    paths = (entry.path.rsplit("/", 2) for entry in folder.walk())
    return [
        folder / "/".join(path)
        for path in paths
        if path[-1] != RECORD and (path[0], path[-1]) not in needed
    ]


def _fetch(file: Location) -> bytes:
    """A damaged file counts as missing. One on S3 is downloaded once for each machine."""

    def download() -> bytes:
        if (data := unsealed(io.BytesIO(file.read_bytes()))) is None:
            raise FileNotFoundError(file)
        return data

    if not file.is_s3:
        return download()
    # Kept by its seal, so that one store's file is never taken for another's.
    seal = file.read_with(lambda stream: stream.read_at(min(SEAL_SIZE, stream.size()), 0))
    return cached(f"copies/{seal.hex()}", download)
