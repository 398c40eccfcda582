"""The routes under /api/search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from vnn_core.errors import VnnError
from vnn_core.meshes.names import distinct_names
from vnn_core.search.examples import Example
from vnn_core.search.fusion import Words
from vnn_core.search.results import Hit
from vnn_core.searcher import Clue
from vnn_core.service import replies
from vnn_core.service.bodies import BODY, with_upload
from vnn_core.service.edition import Edition
from vnn_core.service.live import Live
from vnn_core.service.parameters import (
    Count,
    FileName,
    Filters,
    Following,
    Stored,
    Unit,
    Up,
    binary,
    row_named,
    several,
)
from vnn_core.store.spreadsheets import to_csv

MAX_EXAMPLES = 20
CSV_FIELDS = (
    *("id", "catalog", "name", "part", "count", "label", "score"),
    *("match", "scale", "deviation_mm", "match_note", "size_assumed"),
)

router = APIRouter(prefix="/api/search")
_ANSWER: dict[str, Any] = {
    "response_model": replies.Results,
    "responses": {200: binary("text/csv")},
}
Answer = replies.Results | Response


@dataclass(frozen=True)
class _Search:
    live: Live
    k: int
    filters: tuple[str, ...]
    words: str | None
    like: list[str]
    any_size: bool
    every_file: bool
    csv: bool

    def answer(self, read: Callable[[Edition], Clue] | None = None) -> Answer:
        """For one query, of what `read` gives, the further examples and the words."""
        edition = self.live.require_edition()
        searcher = edition.searcher
        allowed = searcher.allowed(where=self.filters)
        clues: list[Clue] = [Example.stored(searcher, row_named(edition, n)) for n in self.like]
        clues += [] if self.words is None else [Words(searcher, self.words)]
        signal = searcher.signal([read(edition), *clues] if read else clues, self.any_size)
        results = searcher.answer(signal, self.k, allowed, self.every_file)
        if self.csv:
            headers = {"Content-Disposition": "attachment; filename*=UTF-8''results.csv"}
            return Response(_sheet(results), headers=headers, media_type="text/csv")
        hits = [
            {**hit, "thumbnail": edition.picture_path(row)}
            for hit, row in zip(results, results.rows, strict=True)
        ]
        return replies.Results(
            release=edition.release.release, **results.as_json() | {"results": hits}
        )


def _sheet(hits: list[Hit]) -> bytes:
    attributes = list(dict.fromkeys(name for hit in hits for name in hit["attributes"]))
    headings = ["rank", *CSV_FIELDS, "size_mm", "width_mm", "thickness_mm", "other_files"]
    rows = (
        [
            rank,
            *map(hit.get, CSV_FIELDS),
            *(hit["size_mm"] or (None, None, None)),
            "\n".join(hit["files"][1:]),
            *map(hit["attributes"].get, attributes),
        ]
        for rank, hit in enumerate(hits, 1)
    )
    return to_csv(distinct_names(headings + attributes), rows)


async def _search(
    live: Following,
    filters: Filters,
    k: Count = 10,
    words: Annotated[str | None, Query(max_length=1000, description="A name, or words.")] = None,
    like: Annotated[
        list[str] | None, several("A further example: `[CATALOG:]ID[#PART]`.", MAX_EXAMPLES)
    ] = None,
    any_size: Annotated[bool, Query(description="Do not rank a nearer size higher.")] = False,
    every_file: Annotated[bool, Query(description="Give a model's files apart.")] = False,
    csv: Annotated[bool, Query(description="Give the results as CSV.")] = False,
) -> _Search:
    return _Search(live, k, filters, words, like or [], any_size, every_file, csv)


Search = Annotated[_Search, Depends(_search)]


@router.post("/mesh", openapi_extra=BODY, **_ANSWER)
async def search_by_mesh(
    request: Request, search: Search, name: FileName, unit: Unit, up: Up = None
) -> Answer:
    """Shapes like a mesh. Nothing of it is kept."""
    return await with_upload(
        request, name, lambda sent: search.answer(lambda edition: edition.example(sent, up, unit))
    )


@router.post("/photo", openapi_extra=BODY, **_ANSWER)
async def search_by_photo(request: Request, search: Search) -> Answer:
    """Shapes like a photo or a sketch. Nothing of it is kept."""
    return await with_upload(
        request, "", lambda sent: search.answer(lambda edition: edition.read_photo(sent.data))
    )


@router.get("/upload", **_ANSWER)
def search_by_kept_upload(
    search: Search, upload: Annotated[str, Query(description="The id that /api/uploads gave.")]
) -> Answer:
    """Shapes like a kept mesh or photo."""
    return search.answer(lambda edition: edition.clue(search.live.kept.get(upload)))


@router.get("/text", **_ANSWER)
def search_by_text(search: Search) -> Answer:
    """Shapes that the words name or describe."""
    if search.words is None:
        raise VnnError("words: there are no words to search for")
    return search.answer()


@router.get("/shape", **_ANSWER)
def search_by_stored_shape(search: Search, shape: Stored) -> Answer:
    """Shapes like a stored one, itself included."""
    return search.answer(lambda edition: Example.stored(edition.searcher, shape.row(edition)))
