"""The one record of what a release is made of. Search reads it, and vacuum keeps what it lists."""

import hashlib

from pydantic import Field, ValidationError

from vnn_core.errors import Damaged
from vnn_core.location import Location
from vnn_core.models.config import FIRST_SIGLIP, RankingConfig, SiglipConfig
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.settings import Settings, fingerprint, optional
from vnn_core.store.store import Store

INDEXES = "indexes"


class Blob(Settings):
    """A file below `indexes/` that never changes. Many releases may share it."""

    path: str = Field(pattern=r"^\w+/\w+\.\w+$")
    digest: str

    @classmethod
    def write(cls, store: Store, name: str, data: bytes) -> "Blob":
        digest = hashlib.sha256(data).hexdigest()
        blob = cls(path=f"{digest[:16]}/{name}", digest=digest)
        blob.file(store).write_bytes(data)
        return blob

    def file(self, store: Store) -> Location:
        return store.root / INDEXES / self.path

    def read(self, store: Store) -> bytes:
        data = _read(self.file(store))
        if hashlib.sha256(data).hexdigest() != self.digest:
            raise _damaged(self.file(store))
        return data

    def is_whole(self, store: Store) -> bool:
        return self.file(store).is_file() and file_digest(self.file(store)) == self.digest


class Segment(Settings):
    """Some shapes' vectors as a FAISS index, and those shapes' names in the same order."""

    names: Blob
    vectors: Blob

    @property
    def blobs(self) -> tuple[Blob, Blob]:
        return self.names, self.vectors


class Space(Settings):
    """One kind of vector for the shapes. Segments are reused for as long as `key` is the same."""

    key: str
    segments: tuple[Segment, ...]


class TextSegment(Settings):
    """Some shapes' texts, and the files of a text index of them as a zip."""

    names: Blob
    files: Blob

    @property
    def blobs(self) -> tuple[Blob, Blob]:
        return self.names, self.files


class TextSpace(Settings):
    """What finds shapes by name. Search itself indexes any shape that it lacks."""

    key: str = ""
    segments: tuple[TextSegment, ...] = ()


class PhotoContents(Settings):
    """What answers photos and words."""

    config: PhotoConfig
    siglip: SiglipConfig = FIRST_SIGLIP
    multimodal: tuple[str, ...]  # the catalogs whose shapes SigLIP has encoded
    classes: tuple[str, ...]  # those learnt from labelled photos
    inputs: str  # the key of all that `arrays` were fitted to, beside the sample
    sample: tuple[str, ...]  # of the multimodal shapes' looks
    arrays: Blob


class Manifest(Settings):
    model: str
    descriptors: str  # a partition of that table
    views: tuple[str, ...]  # partitions, like `features`
    features: tuple[str, ...]
    shapes: tuple[str, ...]  # files of that table, which may since have left it
    spaces: dict[str, Space]
    photos: PhotoContents | None = None
    texts: TextSpace = optional(TextSpace())
    ranking: RankingConfig = optional(RankingConfig())  # so that a change of it is a new release

    @property
    def name(self) -> str:
        return fingerprint(self)

    @property
    def blobs(self) -> set[Blob]:
        blobs = {blob for s in self.spaces.values() for part in s.segments for blob in part.blobs}
        blobs |= {blob for segment in self.texts.segments for blob in segment.blobs}
        return blobs | ({self.photos.arrays} if self.photos else set())


def manifest_file(store: Store, name: str) -> Location:
    return store.root / INDEXES / name / "manifest.json"


def read_manifest(store: Store, name: str) -> Manifest:
    try:
        return Manifest.model_validate_json(_read(manifest_file(store, name)))
    except ValidationError:
        raise _damaged(manifest_file(store, name)) from None


def write_manifest(store: Store, name: str, manifest: Manifest) -> None:
    manifest_file(store, name).write_bytes(manifest.model_dump_json(indent=1).encode())


def check_index(store: Store, name: str) -> None:
    """Raises `Damaged` unless every file is as it was written."""
    manifest = read_manifest(store, name)
    lost = [blob.file(store) for blob in manifest.blobs if not blob.is_whole(store)]
    shapes = (store.shapes.folder / file for file in manifest.shapes)
    if lost := lost or [file for file in shapes if not file.is_file()]:
        raise _damaged(lost[0])


def file_digest(file: Location) -> str:
    with file.stream() as (stream, _):
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def _read(file: Location) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        raise _damaged(file) from None


def _damaged(file: Location) -> Damaged:
    return Damaged(f"{file} is missing or damaged: `vnn nightly` builds the index again")
