"""Commands that handle files one by one, with no Ray. One bad file does not stop the others."""

import io
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
from tabulate import tabulate
from typer import Argument, BadParameter, Exit, Option

from vnn.pipelines import options
from vnn.pipelines.runs import say
from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.retrieval.searcher import Hit, Searcher
from vnn_core.text import one_line


def search(
    queries: Annotated[list[str], Argument(help="Mesh files, or ids of stored shapes.")],
    store: options.StoreUri,
    catalog: Annotated[str | None, Option(help="Search only this catalog.")] = None,
    label: Annotated[str | None, Option(help="Search only shapes with this label.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Results per query.")] = 10,
    up: options.Up = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the shapes most like a mesh file or a stored shape."""
    searcher = Searcher(store)
    searcher.index.mask(catalog)  # an unknown catalog is one error, not one for each query

    def answer(query: str) -> None:
        hits = searcher.search(query, k, catalog, label, up)
        if as_json:
            print(json.dumps({"query": query, "results": hits}), flush=True)
        else:
            print(f"{one_line(query)}\n{hits_table(hits)}\n", flush=True)

    _for_each(queries, answer, str)


def views(
    meshes: Annotated[list[str], Argument(help="Mesh files.")],
    out: Annotated[str, Option(help="The folder for the pictures.")],
    up: options.Up = None,
) -> None:
    """Write each mesh's views side by side, as OUT/<file name>.png. Needs no store."""
    from PIL import Image

    names = Counter(file.name for file in set(map(Location.parse, meshes)))
    if repeated := [name for name, count in names.items() if count > 1]:
        raise BadParameter(f"several files are called {repeated[0]}, and would share a picture")

    def write(path: str) -> None:
        picture = io.BytesIO()
        Image.fromarray(np.hstack(list(mesh_views(path, up)))).save(picture, "PNG")
        (Location.parse(out) / f"{Location.parse(path).name}.png").write_bytes(picture.getvalue())

    _for_each(meshes, write, lambda path: Location.parse(path).name)


def mesh_views(path: str, up: Axis | None = None, recipe: RenderRecipe | None = None) -> np.ndarray:
    """A mesh file's views as uint8. With no `up`: what it declares, or else an estimate."""
    from vnn_core.rendering.upright import choose_up, up_evidence

    from vnn_core.ingest import draw

    fetched = fetch_file(path)
    mesh = fetched.mesh()
    up = up or mesh.up or choose_up(up_evidence(mesh)[None])
    return draw(fetched, mesh, recipe or RenderRecipe(), up)


def hits_table(hits: Sequence[Hit]) -> str:
    rows = [
        [
            rank,
            f"{hit['score']:.3f}",
            *map(one_line, (hit["catalog"], hit["label"] or "", hit["id"])),
        ]
        for rank, hit in enumerate(hits, 1)
    ]
    return tabulate(rows, ["#", "score", "catalog", "label", "id"], disable_numparse=True)


def _for_each(items: list[str], handle: Callable[[str], None], name: Callable[[str], str]) -> None:
    failed = False
    for item in items:
        try:
            handle(item)
        except VnnError as cause:
            say(f"{name(item)}: {cause}")
            failed = True
    if failed:
        raise Exit(1)
