"""The routes under /api/search."""

from collections.abc import Callable
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request

from vnn_core.axes import Axis
from vnn_core.catalogs.units import UNIT_CHOICES
from vnn_core.errors import VnnError
from vnn_core.search.arguments import NotFound, find
from vnn_core.search.examples import Example
from vnn_core.search.fusion import Words
from vnn_core.searcher import Clue, millimetres
from vnn_core.service import replies
from vnn_core.service.edition import Edition
from vnn_core.service.live import Live
from vnn_core.service.parameters import FILE, Count, Filters, Following, Stored, several

SPOOL_BYTES = 8 << 20  # a larger upload waits for its turn on disk
MAX_EXAMPLES = 20

router = APIRouter(prefix="/api/search")
_UPLOAD = {"requestBody": {"required": True, "description": "The file's bytes.", **FILE}}


@dataclass(frozen=True)
class _Search:
    live: Live
    k: int
    filters: tuple[str, ...]
    words: str | None
    like: list[str]
    any_size: bool
    every_file: bool

    def answer(self, read: Callable[[Edition], Clue] | None = None) -> replies.Results:
        """For one query, of what `read` gives, the further examples and the words."""
        edition = self.live.require_edition()
        searcher, clues = edition.searcher, list[Clue]()
        allowed = searcher.allowed(where=self.filters)
        for name in self.like:
            if (row := find(searcher, name, [])) is None:
                raise NotFound(f"like: no shape with the id {name!r}")
            clues.append(Example.stored(searcher, row))
        clues += [] if self.words is None else [Words(searcher, self.words)]
        signal = searcher.signal([read(edition), *clues] if read else clues, self.any_size)
        results = searcher.answer(signal, self.k, allowed, self.every_file)
        hits = [
            {**hit, "thumbnail": edition.picture_path(row)}
            for hit, row in zip(results, results.rows, strict=True)
        ]
        return replies.Results(
            release=edition.release.release, **results.as_json() | {"results": hits}
        )

    async def answer_upload(
        self, request: Request, read: Callable[[Edition, bytes], Clue]
    ) -> replies.Results:
        limit = self.live.config.max_upload_bytes
        too_large = HTTPException(413, f"too large: over the upload limit of {limit:,} bytes")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        with SpooledTemporaryFile(SPOOL_BYTES) as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limit:
                    raise too_large
                file.write(chunk)
            file.seek(0)
            return await to_thread.run_sync(
                self.answer,
                lambda edition: read(edition, file.read()),
                limiter=request.app.state.uploads,
            )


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
) -> _Search:
    return _Search(live, k, filters, words, like or [], any_size, every_file)


Search = Annotated[_Search, Depends(_search)]


@router.post("/mesh", openapi_extra=_UPLOAD)
async def search_by_mesh(
    request: Request,
    search: Search,
    name: Annotated[str, Query(description="The file's name. Its extension gives the format.")],
    up: Annotated[Axis | None, Query(description="By default it is worked out.")] = None,
    unit: Annotated[str | None, Query(description=f"If it declares none: {UNIT_CHOICES}.")] = None,
) -> replies.Results:
    length = millimetres(unit)
    return await search.answer_upload(
        request, lambda edition, data: edition.read_mesh(data, name, up, length)
    )


@router.post("/photo", openapi_extra=_UPLOAD)
async def search_by_photo(request: Request, search: Search) -> replies.Results:
    return await search.answer_upload(request, Edition.read_photo)


@router.get("/text")
def search_by_text(search: Search) -> replies.Results:
    if search.words is None:
        raise VnnError("words: there are no words to search for")
    return search.answer()


@router.get("/shape")
def search_by_stored_shape(search: Search, shape: Stored) -> replies.Results:
    return search.answer(lambda edition: Example.stored(edition.searcher, shape.row(edition)))
