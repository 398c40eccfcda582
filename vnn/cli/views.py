"""`vnn views`: what the encoder sees of a mesh file. It needs no store and no Ray."""

import io
import re
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Annotated

import numpy as np
from typer import Argument, Option

from vnn.cli.each import for_each
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import say
from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.names import format_of
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.poses.conventions import SAMPLE, Convention, convention_of, in_words
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.settings import fingerprint


def views(
    meshes: Annotated[list[str], Argument(help="Mesh files.")],
    out: Annotated[str, Option(help="The folder for the pictures.")],
    up: options.Up = None,
    colour: Annotated[
        bool, Option("--colour", "--color", help="Draw the files' own colours and textures.")
    ] = False,
) -> None:
    """Write each mesh's views side by side, as OUT/<file name>.png. Needs no store.

    Files of one name keep the folders that tell them apart, as OUT/<folder>/<file name>.png.
    """
    from PIL import Image

    from vnn_core.poses.stances import Stances

    names, recipe = picture_names(meshes), RenderRecipe(colour=colour)
    conventions = {} if up else _conventions(meshes)
    for format, convention in conventions.items():
        say(f"up axis: {in_words(convention)}, estimated, for *.{format} (--up overrides it)")

    def write(path: str) -> None:
        stances = Stances(mesh := fetch_file(path).mesh())
        if up and mesh.up not in (None, up):
            say(f"{names[path]}: the given up axis contradicts the file, which declares {mesh.up}")
        stance = (
            stances.named(up) if up else stances.following(mesh.up or conventions[format_of(path)])
        )
        drawn = stance.likeliest.views(mesh, recipe)
        picture = io.BytesIO()
        Image.fromarray(np.hstack(list(drawn))).save(picture, "PNG")
        (Location.parse(out) / f"{names[path]}.png").write_bytes(picture.getvalue())

    for_each(meshes, write, names.__getitem__)


def picture_names(paths: list[str]) -> dict[str, str]:
    """Each file's name, after as many of its folders as tell it from the other files."""
    files = {path: tuple(re.split(r"[/\\:]+", Location.parse(path).uri)) for path in paths}
    names, unnamed, depth = dict[tuple[str, ...], str](), set(files.values()), 0
    while unnamed:
        depth += 1
        tails = {file: "/".join(filter(None, file[-depth:])) for file in unnamed}
        counts = Counter(tail.casefold() for tail in tails.values())  # as most disks compare them
        for file, tail in tails.items():
            if counts[tail.casefold()] == 1 or depth >= len(file):
                names[file] = tail
        unnamed -= names.keys()
    return {path: names[file] for path, file in files.items()}


def _conventions(paths: list[str]) -> dict[str, Convention]:
    """By format, for the files that declare no axis: one mesh alone is often misjudged."""
    from vnn_core.poses.stances import Stances

    evidence = defaultdict[str, list[np.ndarray]](list)
    for path in sorted(set(paths), key=fingerprint):
        with suppress(VnnError):  # it is reported when the file is drawn
            own = evidence[format_of(path)]
            if len(own) < SAMPLE and not (mesh := fetch_file(path).mesh()).up:
                own.append(Stances(mesh).evidence())
    return {format: convention_of(np.array(rows)) for format, rows in evidence.items() if rows}


def mesh_views(path: str, up: Axis | None = None, recipe: RenderRecipe | None = None) -> np.ndarray:
    """A mesh file's views as uint8. With no `up`: what it declares, or else an estimate."""
    from vnn_core.poses.stances import Stances

    stances = Stances(fetch_file(path).mesh())
    return (stances.named(up) if up else stances.alone()).views(
        stances.mesh, recipe or RenderRecipe()
    )
