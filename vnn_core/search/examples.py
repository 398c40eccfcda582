"""A mesh or a stored shape, read as a query."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched
from vnn_core.errors import Refused
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.search.colours import SIDE, palette_of
from vnn_core.search.library import Library

if TYPE_CHECKING:
    from vnn_core.geometry.probes import Probe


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

    @classmethod
    def stored(cls, library: Library, row: int) -> Example:
        [vector], probe = library.index.vectors.vectors(np.array([row])), library.verifier.of_row
        items, pieces, at = library.index.items, [], row + 1
        while library.is_file[row] and at < len(items) and not library.is_file[at]:
            pieces.append(Piece(items["part"][at].as_py(), items["count"][at].as_py(), probe(at)))
            at += 1
        return cls(vector, probe(row), pieces, row=row)

    @classmethod
    def read(
        cls,
        library: Library,
        file: Fetched,
        up: Axis | None,
        unit: float | None,
        verify: bool = True,
    ) -> Example:
        """`unit` is in millimetres, for a file that declares none."""
        from vnn_core.poses.stances import Stances
        from vnn_core.rendering.views import render_views
        from vnn_core.retrieval.glances import mesh_vector

        mesh, verifier, pieces, notes, palette = file.mesh(), library.verifier, [], [], None
        probe = verifier.of_mesh(mesh, unit)
        # A stored match has the query's shape, in the pose that the catalog gave it.
        if verify and not up and (matches := verifier.matches(probe)):
            [vector] = library.index.vectors.vectors(np.array(list(matches)[:1]))
        else:
            vector = mesh_vector(Stances(mesh), up, library.encoder, library.model, library.index)
        with suppress(Refused):  # too many parts to list
            pieces = [Piece(p.name, p.count, verifier.of_mesh(p.mesh, unit)) for p in file.parts()]
        if up and mesh.up and up != mesh.up:
            notes.append(f"The file says that {mesh.up} is up, but {up} was used, as asked.")
        content = (
            file.content_hash,
            mesh.digest,
            mesh.appearance.digest if mesh.appearance else None,
        )
        if mesh.appearance and library.has("colours"):
            palette = palette_of(
                render_views(mesh, RenderRecipe(size=SIDE, colour=True), mesh.up or "z")
            )
        return cls(vector, probe, pieces, palette, content=content, notes=notes)
