"""From a batch of files to stored views: the work of one render task."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused, Unavailable
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering.recipe import Pictures, RenderRecipe
from vnn_core.rendering.surfaces import Appearance
from vnn_core.rendering.views import render_views
from vnn_core.store.keys import group_key, shape_key
from vnn_core.store.parquet import DataFile
from vnn_core.store.shapes import Outcome
from vnn_core.store.store import Store
from vnn_core.timing import Stopwatch

Guard = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class RenderJob:
    store: Store
    recipe: RenderRecipe | Pictures
    part: str  # of `views`
    default_up: Axis = "z"  # for a record with no axis, in a format that declares none
    known_keys: np.ndarray = field(default_factory=lambda: np.empty(0, "S32"))  # sorted

    def is_known(self, key: str) -> bool:
        at = np.searchsorted(self.known_keys, key.encode())
        return bool(at < len(self.known_keys) and self.known_keys[at] == key.encode())


class Rendered(NamedTuple):
    outcomes: dict[str, Outcome]  # by id
    files: list[DataFile]
    seconds: dict[str, float]


def render_batch(
    records: Iterable[ShapeRecord],
    reader: Reader,
    job: RenderJob,
    guard: Guard = nullcontext,
) -> Rendered:
    """Write the views that the store lacks. Each file is handled inside its own `guard()`."""
    part, outcomes, watch = job.part, {}, Stopwatch()
    recipe, written = job.recipe, set[str]()

    def render_one(record: ShapeRecord, reader: "_Recorder") -> Iterator[pa.Table]:
        with watch("read"):
            fetched = fetch(record, reader)
            mesh, colours, textures = _read(fetched, record, recipe)
        up = (record.up or mesh.up or job.default_up) if mesh else None
        key = shape_key(fetched.content_hash + textures, up)
        paths = fetched.paths if colours is None else tuple(reader.paths)
        outcomes[record.id] = Outcome("ok", paths, None, key, fetched.content_hash, up)
        if key in written or job.is_known(key):
            return
        with watch("draw"):
            views = _views(fetched, mesh, colours, recipe, up)
        written.add(key)
        with watch("write"):
            yield job.store.views.to_arrow([_view_row(key, part, views, mesh)])

    def rows() -> Iterator[pa.Table]:
        for record in records:
            recorder = _Recorder(reader, list(record.paths))
            try:
                with guard():
                    yield from render_one(record, recorder)
            except Refused as refusal:
                status = "failed" if isinstance(refusal, Unavailable) else "refused"
                outcomes[record.id] = Outcome(status, tuple(recorder.paths), str(refusal))

    files = job.store.views.write_file(part, rows())
    return Rendered(outcomes, files, watch.seconds)


class Wanted(NamedTuple):
    content_hash: str
    key: str
    groups: Sequence[int]  # of views; a shape's own are group 0


class RedrawJob(NamedTuple):
    store: Store
    recipe: RenderRecipe | Pictures
    part: str
    wanted: dict[str, Wanted]  # by id


def redraw_batch(
    records: Iterable[ShapeRecord], reader: Reader, job: RedrawJob, guard: Guard
) -> list[DataFile]:
    """Write views of stored shapes, under their keys, where their files are still the same."""
    written = set[tuple[str, int]]()

    def rows() -> Iterator[pa.Table]:
        for record in records:
            content_hash, key, groups = job.wanted[record.id]
            with guard(), suppress(Refused):
                if (fetched := fetch(record, reader)).content_hash != content_hash:
                    continue
                mesh, colours, _ = _read(fetched, record, job.recipe)
                for group in [group for group in groups if (key, group) not in written]:
                    written.add((key, group))  # identical files share their rows
                    views = _views(fetched, mesh, colours, job.recipe, record.up, group)
                    row = _view_row(group_key(key, group) if group else key, job.part, views, mesh)
                    yield job.store.views.to_arrow([row])

    return job.store.views.write_file(job.part, rows())


def _read(
    fetched: Fetched, record: ShapeRecord, recipe: RenderRecipe | Pictures
) -> tuple[Mesh | None, Appearance | None, str]:
    """A photo and ready-made views have no mesh."""
    if record.is_views or isinstance(recipe, Pictures):
        return None, None, ""
    return fetched.mesh(), *_appearance(fetched, recipe)


def _views(
    fetched: Fetched,
    mesh: Mesh | None,
    colours: Appearance | None,
    recipe: RenderRecipe | Pictures,
    up: Axis | None,
    group: int = 0,
) -> np.ndarray:
    if isinstance(recipe, Pictures):
        from vnn_core.rendering.pictures import read_picture

        return read_picture(fetched.data)[None]
    if mesh and up:
        return render_views(mesh, recipe, up, None, colours, group)
    return fetched.views(recipe.view_shape)


def _view_row(key: str, part: str, views: np.ndarray, mesh: Mesh | None) -> dict[str, object]:
    row: dict[str, object] = {
        "key": key,
        "recipe": part,
        "shape": views.shape,
        "pixels": views.tobytes(),
    }
    if mesh:
        row |= {"dimensions": list(mesh.dimensions), "area": mesh.area, "faces": len(mesh.faces)}
    return row


def up_evidence_batch(
    records: Iterable[ShapeRecord], reader: Reader, _job: None, guard: Guard
) -> list[np.ndarray | None]:
    """Evidence of the up axis from each mesh that declares none; None if it cannot be had now."""
    from vnn_core.rendering.upright import up_evidence

    evidence: list[np.ndarray | None] = []
    for record in records:
        try:
            with guard():
                mesh = fetch(record, reader).mesh()
                evidence += [] if mesh.up else [up_evidence(mesh)]
        except Refused as refusal:
            evidence += [None] if isinstance(refusal, Unavailable) else []
    return evidence


def draw(
    fetched: Fetched, mesh: Mesh, recipe: RenderRecipe, up: Axis, only: Sequence[int] | None = None
) -> np.ndarray:
    """The views of a fetched mesh, in the file's own colours if the recipe asks for them."""
    return render_views(mesh, recipe, up, only, _appearance(fetched, recipe)[0])


def _appearance(fetched: Fetched, recipe: RenderRecipe) -> tuple[Appearance | None, str]:
    """The colours that a recipe asks for, and the digests of the side files that gave them."""
    if not recipe.colour:
        return None, ""
    from vnn_core.rendering.appearance import load_appearance

    digests = {}

    def read(name: str) -> bytes:
        data = fetched.side_file(name)
        digests[name] = hashlib.sha256(data).hexdigest()
        return data

    return load_appearance(fetched.data, fetched.name, read), "".join(digests.values())


@dataclass
class _Recorder(Reader):
    """Notes every path asked for, so that a refusal ends when a missing side file arrives."""

    reader: Reader
    paths: list[str]

    def read(self, path: str) -> bytes:
        if path not in self.paths:
            self.paths.append(path)
        return self.reader.read(path)

    def side_path(self, path: str, name: str) -> str:
        return self.reader.side_path(path, name)
