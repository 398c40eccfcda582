"""`vnn search`. It needs no Ray."""

import json
from typing import Annotated, NamedTuple

from typer import Argument, Option

from vnn.cli.each import for_each
from vnn.cli.results import results_text
from vnn.pipelines.runtime import options
from vnn_core.catalogs.units import UNIT_CHOICES
from vnn_core.errors import UsageError
from vnn_core.location import Location
from vnn_core.search.filters import conditions
from vnn_core.search.results import Results
from vnn_core.searcher import Searcher, millimetres
from vnn_core.text import one_line, text_table


class _Query(NamedTuple):
    arguments: list[str]
    texts: list[str]

    def __str__(self) -> str:
        return " + ".join([*self.arguments, *self.texts])


def search(
    store: options.StoreUri,
    queries: Annotated[
        list[str] | None, Argument(help="Mesh files, photos, ids of stored shapes, or words.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(help="Words, even if a file or a shape is called so.")
    ] = None,
    together: Annotated[
        bool, Option("--together", help="Take all the arguments and --text as one query.")
    ] = False,
    where: Annotated[
        list[str] | None,
        Option(help="A condition, such as material=steel,brass or size_mm=10..50. Repeat it."),
    ] = None,
    catalog: Annotated[list[str] | None, Option(help="Search only these catalogs.")] = None,
    label: Annotated[list[str] | None, Option(help="Search only shapes with these labels.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Results per query.")] = 10,
    up: options.Up = None,
    unit: Annotated[
        str | None, Option(help=f"The unit of a query that declares none: {UNIT_CHOICES}.")
    ] = None,
    any_size: Annotated[
        bool, Option("--any-size", help="Do not rank a nearer size higher.")
    ] = False,
    every_file: Annotated[
        bool, Option("--every-file", help="Give the files of one model as separate results.")
    ] = False,
    count: Annotated[
        str | None, Option(metavar="FIELD", help="Count the files by this field, with no query.")
    ] = None,
    sheet: Annotated[str | None, Option(help="Also draw the results into this PNG file.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find shapes by mesh file, stored shape, photo, name or words. Filters alone list them."""
    queries, text, filters = (
        queries or [],
        text or [],
        conditions(where, catalog=catalog, label=label),
    )
    if count and (queries or text):
        raise UsageError("--count takes filters, but no query")
    if not (queries or text or filters or count):
        raise UsageError("give a mesh file, a photo, a shape's id, words or --where")
    searcher, answers = Searcher(store), dict[str, Results]()
    searcher.allowed(where=filters), millimetres(unit)  # one error, not one for each query
    if count:
        _print_counts(count, searcher.counts(count, where=filters), as_json)
        return
    apart = [_Query([one], []) for one in queries] + [_Query([], [one]) for one in text]

    def answer(query: _Query) -> None:
        answers[str(query)] = results = searcher.search(
            *(query.arguments, k, catalog, label, up),
            text=query.texts,
            where=where,
            unit=unit,
            any_size=any_size,
            every_file=every_file,
        )
        if as_json:
            print(json.dumps({"query": str(query), **results.as_json()}), flush=True)
        else:
            title = str(query) or ", ".join(filters)
            print(f"{one_line(title)}\n{results_text(results)}\n", flush=True)

    try:
        for_each(apart if apart and not together else [_Query(queries, text)], answer, str)
    finally:  # one refused query does not cost the others their sheet
        if sheet and answers:
            from vnn_core.reports.sheet import contact_sheet

            Location.parse(sheet).write_bytes(contact_sheet(searcher, answers, catalog, up))


def _print_counts(field: str, counts: dict[str, int], as_json: bool) -> None:
    rows = [{"files": count, "value": value} for value, count in counts.items()]
    print(json.dumps({"field": field, "counts": counts}) if as_json else text_table(rows))
