"""Views that stored shapes lack, as for another recipe: the work of one task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.catalogs.loading import Fetched, fetch
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused
from vnn_core.ingest import Guard, colours_of, look_of, parts_of, pictures_of, shown, view_row
from vnn_core.poses.conventions import Convention
from vnn_core.poses.stances import Stances
from vnn_core.rendering.recipe import Pictures, RenderRecipe
from vnn_core.store.keys import group_key
from vnn_core.store.parquet import DataFile
from vnn_core.store.store import Store


class Wanted(NamedTuple):
    """A stored file or part that lacks views."""

    key: str
    is_part: bool
    geometry: str | None  # pictures have none, nor has a mesh that was last read in format 1
    content_hash: str
    up: Convention | None
    groups: Sequence[int]  # of views; a shape's own are group 0
    look: str | None  # if it lacks the views that are shown


class RedrawJob(NamedTuple):
    store: Store
    recipe: RenderRecipe | Pictures
    part: str
    wanted: dict[str, list[Wanted]]  # by id


def redraw_batch(
    records: Iterable[ShapeRecord], reader: Reader, job: RedrawJob, guard: Guard
) -> list[DataFile]:
    """Write views of stored shapes, under their keys, where their files still give them."""
    written = set[str]()

    def rows() -> Iterator[pa.Table]:
        for record in records:
            with guard(), suppress(Refused):
                for key, draw in _drawings(fetch(record, reader), job.wanted[record.id], job):
                    if key not in written:  # equal shapes share their rows
                        yield view_row(job.store, job.part, key, draw())
                        written.add(key)

    return job.store.views.write_file(job.part, rows())


def _drawings(
    fetched: Fetched, wanted: list[Wanted], job: RedrawJob
) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    if not wanted[0].up or isinstance(job.recipe, Pictures):
        if wanted[0].content_hash == fetched.content_hash:
            yield wanted[0].key, partial(pictures_of, fetched, job.recipe)
        return
    whole = fetched.mesh()
    meshes = {whole.digest: [whole], fetched.content_hash: [whole]}
    if any(one.is_part for one in wanted):
        for part in parts_of(fetched, every=True)[0]:
            meshes.setdefault(part.mesh.digest, []).append(part.mesh)
    for key, _, geometry, content_hash, up, groups, look in wanted:
        for mesh in meshes.get(geometry or content_hash, ()):
            assert up
            stance = Stances(mesh).named(up)
            for group in groups:
                draw = partial(stance.views, mesh, job.recipe, group=group)
                yield group_key(key, group) if group else key, draw
            if look and look == look_of(key, stance, colours_of(mesh)[0]):
                yield look, partial(shown, mesh, job.recipe, stance)
