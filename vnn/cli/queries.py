"""`vnn search`. It needs no Ray."""

import json
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from tabulate import tabulate
from typer import Argument, Option

from vnn.cli.each import for_each
from vnn.pipelines.runtime import options
from vnn_core.errors import UsageError
from vnn_core.location import Location
from vnn_core.searcher import Hit, Searcher
from vnn_core.text import one_line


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
        for_each(asked, answer, lambda query: query.value)
    finally:  # one refused query does not cost the others their sheet
        if sheet and answers:
            from vnn_core.reports.sheet import contact_sheet

            Location.parse(sheet).write_bytes(contact_sheet(searcher, answers, catalog, up))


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
