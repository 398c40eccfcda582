"""A mesh or a stored shape, read as a query."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched
from vnn_core.errors import Refused
from vnn_core.geometry.probes import Probe
from vnn_core.rendering.recipe import THUMBNAIL_VIEW, RenderRecipe
from vnn_core.retrieval.glances import mesh_vector
from vnn_core.search.colours import SIDE, palette_of

if TYPE_CHECKING:
    from vnn_core.search.library import Library


@dataclass(frozen=True)
class Piece:
    """A part of an example."""

    name: str
    count: int
    probe: Probe | None


@dataclass(frozen=True)
class Example:
    """All that search needs of a shape. It pickles, so a server's worker may read an upload."""

    vector: np.ndarray
    probe: Probe | None  # None for a stored shape that has no surface
    pieces: list[Piece] = field(default_factory=list)
    palette: np.ndarray | None = None  # a stored shape's is read only if a tie needs it
    row: int | None = None  # of a stored shape
    content: tuple[str, str, str | None] | None = None  # a file's values of `grouping.CONTENT`
    path: str = ""  # as the user gave it
    notes: list[str] = field(default_factory=list)
    thumbnail: np.ndarray | None = None

    @classmethod
    def stored(cls, library: Library, row: int) -> Example:
        [vector], probe = library.index.vectors.vectors(np.array([row])), library.verifier.of_row
        rows = library.parts_of(row)
        parts = zip(rows, library.items(rows) if rows else (), strict=True)
        pieces = [Piece(item["part"], item["count"], probe(at)) for at, item in parts]
        return cls(vector, probe(row), pieces, row=row)

    @classmethod
    def read(
        cls,
        library: Library,
        file: Fetched,
        up: Axis | None,
        unit: float | None,
        verify: bool = True,
        with_thumbnail: bool = False,
    ) -> Example:
        """`unit` is in millimetres, for a file that declares none. `library` may be `Borrowed`."""
        from vnn_core.geometry.measuring import measure
        from vnn_core.poses.stances import Stances
        from vnn_core.rendering.views import render_views

        measures = measure(mesh := file.mesh())
        probe, stances = Probe.of(mesh, unit, measures), Stances(mesh, measures)
        vector = library.vector_of_match(probe) if verify and not up else None
        if vector is None:
            vector = mesh_vector(stances, up, library.describer)
        pieces, notes, palette, thumbnail = [], [], None, None
        with suppress(Refused):  # too many parts to list
            pieces = [
                Piece(part.name, part.count, Probe.of(part.mesh, unit)) for part in file.parts()
            ]
        if up and mesh.up and up != mesh.up:
            notes.append(f"The file says that {mesh.up} is up, but {up} was used, as asked.")
        colours = mesh.appearance.digest if mesh.appearance else None
        if colours and library.has("colours"):
            small = RenderRecipe(size=SIDE, colour=True)
            palette = palette_of(render_views(mesh, small, mesh.up or "z"))
        if with_thumbnail:
            stance = stances.named(up) if up else stances.alone()
            [thumbnail] = stance.views(mesh, RenderRecipe(colour=True), [THUMBNAIL_VIEW])
        content = file.content_hash, mesh.digest, colours
        return cls(vector, probe, pieces, palette, None, content, notes=notes, thumbnail=thumbnail)
