"""Commands that handle files one by one, with no Ray. One bad file does not stop the others."""

import io
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from tabulate import tabulate
from typer import Argument, Exit, Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import say
from vnn.pipelines.steps.ingest import UP_SAMPLE
from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import UsageError, VnnError
from vnn_core.location import Location
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.searcher import Hit, Searcher
from vnn_core.settings import fingerprint
from vnn_core.text import one_line

Item = TypeVar("Item")


class _Query(NamedTuple):
    value: str
    is_words: bool


def search(
    store: options.StoreUri,
    queries: Annotated[
        list[str] | None, Argument(help="Mesh files, photos, or ids of stored shapes.")
    ] = None,
    text: Annotated[list[str] | None, Option(help="A few English words to search for.")] = None,
    catalog: Annotated[str | None, Option(help="Search only this catalog.")] = None,
    label: Annotated[str | None, Option(help="Search only shapes with this label.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Results per query.")] = 10,
    up: options.Up = None,
    sheet: Annotated[str | None, Option(help="Also draw the results into this PNG file.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the shapes most like a mesh file, a stored shape, a photo or a few words."""
    asked = [_Query(query, False) for query in queries or []]
    asked += [_Query(words, True) for words in text or []]
    if not asked:
        raise UsageError("give a mesh file, a photo, a shape's id or --text")
    searcher, answers = Searcher(store), dict[str, list[Hit]]()
    searcher.index.mask(catalog)  # an unknown catalog is one error, not one for each query

    def answer(query: _Query) -> None:
        if query.is_words:
            hits = searcher.search_text(query.value, k, catalog, label)
        else:
            hits = searcher.search(query.value, k, catalog, label, up)
        answers[query.value] = hits
        if as_json:
            print(json.dumps({"query": query.value, "results": hits}), flush=True)
        else:
            print(f"{one_line(query.value)}\n{hits_table(hits)}\n", flush=True)

    try:
        _for_each(asked, answer, lambda query: query.value)
    finally:  # one refused query does not cost the others their sheet
        if sheet and answers:
            from vnn_core.reports.sheet import contact_sheet

            Location.parse(sheet).write_bytes(contact_sheet(searcher, answers, catalog, up))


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

    _for_each(meshes, write, lambda path: Location.parse(path).name)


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


def _for_each(
    items: list[Item], handle: Callable[[Item], None], name: Callable[[Item], str]
) -> None:
    failed = False
    for item in items:
        try:
            handle(item)
        except VnnError as cause:
            say(f"{name(item)}: {cause}")
            failed = True
    if failed:
        raise Exit(1)
