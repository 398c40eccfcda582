"""From a batch of files to what is stored of them: the work of one render task."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch, side_hash
from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused, Unavailable
from vnn_core.geometry.measuring import measure
from vnn_core.geometry.records import METHOD
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.model import Part
from vnn_core.poses.conventions import Convention, Conventions
from vnn_core.poses.stances import Stance, Stances
from vnn_core.rendering.recipe import Pictures, RenderRecipe
from vnn_core.store.key_lists import KeySet
from vnn_core.store.keys import look_key, shape_key
from vnn_core.store.parquet import DataFile
from vnn_core.store.shapes import Outcome
from vnn_core.store.store import Store
from vnn_core.store.table import Row
from vnn_core.timing import Stopwatch

Guard = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class RenderJob:
    store: Store
    recipe: RenderRecipe | Pictures
    part: str  # of `views`
    conventions: Conventions = field(default_factory=Conventions)
    known_views: KeySet = field(default_factory=KeySet)
    known_geometries: KeySet = field(default_factory=KeySet)
    every_part: bool = False  # of scenes and of an STL too


class Rendered(NamedTuple):
    outcomes: dict[str, Outcome]  # by id
    files: list[DataFile]  # of `views`
    seconds: dict[str, float]
    signatures: Sequence[DataFile] = ()
    surfaces: Sequence[DataFile] = ()
    looks: int = 0  # how many of the views' rows are only to be shown


def render_batch(
    records: Iterable[ShapeRecord], reader: Reader, job: RenderJob, guard: Guard = nullcontext
) -> Rendered:
    """Write the rows that the store lacks. Each file is handled inside its own `guard()`."""
    batch, outcomes, store = _Batch(job), {}, job.store

    def views() -> Iterator[pa.Table]:
        for record in records:
            recorder = _Recorder(reader, dict.fromkeys(record.paths))
            try:
                with guard():
                    outcomes[record.id] = yield from batch.take(record, recorder)
            except Refused as refusal:
                status = "failed" if isinstance(refusal, Unavailable) else "refused"
                outcomes[record.id] = Outcome(status, tuple(recorder.paths), str(refusal))

    files = store.views.write_file(job.part, views())
    with batch.watch("write"):
        signatures = store.signatures.write_rows(METHOD, batch.signatures)
        surfaces = store.surfaces.write_rows(METHOD, batch.surfaces)
    return Rendered(outcomes, files, batch.watch.seconds, signatures, surfaces, batch.looks)


class _Batch:
    """Its generators yield rows of `views`, which are too large to gather, and return the rest."""

    def __init__(self, job: RenderJob) -> None:
        self.job, self.watch, self.looks = job, Stopwatch(), 0
        self.signatures, self.surfaces = list[Row](), list[Row]()
        self._drawn, self._measured = set[str](), set[str]()

    def take(self, record: ShapeRecord, reader: "_Recorder") -> Generator[pa.Table, None, Outcome]:
        job, recipe = self.job, self.job.recipe
        with self.watch("read"):
            fetched = fetch(record, reader)
        if record.is_views or isinstance(recipe, Pictures):
            key = shape_key(fetched.content_hash, None)
            yield from self._views(key, partial(pictures_of, fetched, recipe))
            return Outcome("ok", fetched.paths, None, key, fetched.content_hash)
        with self.watch("read"):
            mesh = fetched.mesh()
            parts, remarks = parts_of(fetched, job.every_part)
        suggested = mesh.up or job.conventions.of_file(format_of(record.paths[0]), record.id)
        facts = yield from self._piece(mesh, recipe, record.up, suggested)
        facts["declared_up"] = mesh.up
        facts["left_out"] += remarks
        facts |= {"unit_mm": mesh.unit or 1.0, "unit_declared": bool(mesh.unit), "parts": []}
        for name, count, part in parts:
            piece = yield from self._piece(part, recipe, record.up, suggested)
            facts["parts"].append({"part": name, "count": count, **piece})
        if reader.was_withheld:
            facts["reader"] = None  # so that the next run reads it again
        paths, facts["side_hash"] = tuple(reader.paths), side_hash(reader.contents.values())
        return Outcome("ok", paths, None, facts["key"], fetched.content_hash, facts=facts)

    def _piece(
        self, mesh: Mesh, recipe: RenderRecipe, given: Axis | None, suggested: Convention
    ) -> Generator[pa.Table, None, Row]:
        """The columns that a whole file and each of its parts have."""
        with self.watch("read"):
            colours, remarks = colours_of(mesh, needed=recipe.colour)
        with self.watch("measure"):
            measures, unit = measure(mesh), mesh.unit or 1.0
            stances = Stances(mesh, measures)
            stance = stances.named(given) if given else stances.following(suggested)
            if mesh.digest not in self._measured and mesh.digest not in self.job.known_geometries:
                self._measured.add(mesh.digest)
                self.signatures.append({"key": mesh.digest, "method": METHOD, **measures.signature})
                self.surfaces.append({"key": mesh.digest, "method": METHOD, **measures.surface})
        content = look_key(mesh.digest, colours) if recipe.colour else mesh.digest
        key = shape_key(content, stance.name)
        yield from self._views(key, partial(stance.views, mesh, recipe))
        look = look_of(key, stance, None if recipe.colour else colours)
        drawn = yield from self._views(look, partial(shown, mesh, recipe, stance))
        self.looks += drawn
        return {
            "up": stance.name,
            "key": key,
            "look": look,
            "geometry": mesh.digest,
            "colours": colours,
            "size_mm": [unit * side for side in measures.box],
            "volume_mm3": measures.volume and measures.volume * unit**3,
            "triangles": len(mesh.faces),
            "left_out": [*mesh.left_out, *remarks],
        }

    def _views(self, key: str, draw: Callable[[], np.ndarray]) -> Generator[pa.Table, None, bool]:
        if key in self._drawn or key in self.job.known_views:
            return False
        with self.watch("draw"):
            views = draw()
        self._drawn.add(key)
        with self.watch("write"):
            yield view_row(self.job.store, self.job.part, key, views)
        return True


def parts_of(fetched: Fetched, every: bool) -> tuple[list[Part], list[str]]:
    """A file's parts, or else why there are none. The whole is kept either way."""
    try:
        return fetched.parts(every), []
    except Unavailable:
        raise
    except Refused as refusal:
        return [], [f"its separate parts: {refusal}"]


def colours_of(mesh: Mesh, needed: bool = False) -> tuple[str | None, list[str]]:
    """The digest of a mesh's colours, or else why it has none. Grey views can do without."""
    try:
        return mesh.appearance.digest if mesh.appearance else None, []
    except Refused as refusal:
        if needed:
            raise
        return None, [f"its colours: {refusal}"]


def look_of(key: str, stance: Stance, colours: str | None) -> str:
    """The key of the views that people see. They are those of `key` if nothing would differ."""
    return look_key(key, colours or (None if stance.is_whole else "none"))


def shown(mesh: Mesh, recipe: RenderRecipe, stance: Stance) -> np.ndarray:
    """In one pose, and in colour if it has any."""
    colour = recipe.colour or bool(colours_of(mesh)[0])
    return stance.likeliest.views(mesh, recipe.model_copy(update={"colour": colour}))


def pictures_of(fetched: Fetched, recipe: RenderRecipe | Pictures) -> np.ndarray:
    """A photo, or ready-made views."""
    if isinstance(recipe, Pictures):
        from vnn_core.rendering.pictures import read_picture

        return read_picture(fetched.data)[None]
    return fetched.views(recipe.view_shape)


def view_row(store: Store, part: str, key: str, views: np.ndarray) -> pa.Table:
    row = {"key": key, "recipe": part, "shape": views.shape, "pixels": views.tobytes()}
    return store.views.to_arrow([row])


def up_evidence_batch(
    records: Iterable[ShapeRecord], reader: Reader, _job: None, guard: Guard
) -> dict[str, np.ndarray | None]:
    """By id, for each mesh that declares no up axis; None where it cannot be had now."""
    evidence: dict[str, np.ndarray | None] = {}
    for record in records:
        try:
            with guard():
                if not (mesh := fetch(record, reader).mesh()).up:
                    evidence[record.id] = Stances(mesh).evidence()
        except Unavailable:
            evidence[record.id] = None
        except Refused:
            continue
    return evidence


@dataclass
class _Recorder(Reader):
    """Notes every path asked for, so that a refusal ends when a missing side file arrives."""

    reader: Reader
    paths: dict[str, None]  # in the order in which they were first asked for
    was_withheld: bool = False  # one of them, which may be readable another time
    contents: dict[str, bytes] = field(default_factory=dict)  # of those that were read

    def read(self, path: str) -> bytes:
        self.paths[path] = None
        try:
            return self.contents.setdefault(path, self.reader.read(path))
        except Unavailable:
            self.was_withheld = True
            raise

    def side_path(self, path: str, name: str) -> str:
        return self.reader.side_path(path, name)
