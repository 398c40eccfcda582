"""`vnn views`: what the encoder sees of a mesh file. It needs no store and no Ray."""

import io
from collections import Counter
from contextlib import suppress
from typing import Annotated

import numpy as np
from typer import Argument, Option

from vnn.cli.each import for_each
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import say
from vnn.pipelines.steps.ingest import UP_SAMPLE
from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import UsageError, VnnError
from vnn_core.location import Location
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.settings import fingerprint


def views(
    meshes: Annotated[list[str], Argument(help="Mesh files.")],
    out: Annotated[str, Option(help="The folder for the pictures.")],
    up: options.Up = None,
) -> None:
    """Write each mesh's views side by side, as OUT/<file name>.png. Needs no store."""
    from PIL import Image

    from vnn_core.ingest import draw

    names = Counter(file.name for file in set(map(Location.parse, meshes)))
    if repeated := [name for name, count in names.items() if count > 1]:
        raise UsageError(f"several files are called {repeated[0]}, and would share a picture")

    estimate = None if up else _estimate_up(meshes)
    if estimate:
        say(f"estimated that {estimate} is up, where a file declares none (--up overrides it)")

    def write(path: str) -> None:
        fetched = fetch_file(path)
        mesh = fetched.mesh()
        drawn = draw(fetched, mesh, RenderRecipe(), up or mesh.up or estimate or "z")
        picture = io.BytesIO()
        Image.fromarray(np.hstack(list(drawn))).save(picture, "PNG")
        (Location.parse(out) / f"{Location.parse(path).name}.png").write_bytes(picture.getvalue())

    for_each(meshes, write, lambda path: Location.parse(path).name)


def _estimate_up(paths: list[str]) -> Axis | None:
    """One axis for all the files that declare none: one mesh alone is often misjudged."""
    from vnn_core.rendering.upright import choose_up, up_evidence

    evidence = []
    for path in sorted(set(paths), key=fingerprint)[:UP_SAMPLE]:
        with suppress(VnnError):  # it is reported when the file is drawn
            mesh = fetch_file(path).mesh()
            evidence += [] if mesh.up else [up_evidence(mesh)]
    return choose_up(np.array(evidence)) if evidence else None


def mesh_views(path: str, up: Axis | None = None, recipe: RenderRecipe | None = None) -> np.ndarray:
    """A mesh file's views as uint8. With no `up`: what it declares, or else an estimate."""
    from vnn_core.ingest import draw
    from vnn_core.rendering.upright import choose_up, up_evidence

    fetched = fetch_file(path)
    mesh = fetched.mesh()
    up = up or mesh.up or choose_up(up_evidence(mesh)[None])
    return draw(fetched, mesh, recipe or RenderRecipe(), up)
