"""The routes under /api."""

from collections.abc import Callable
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any
from urllib.parse import quote

import pyarrow.compute as pc
from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

from vnn_core.axes import Axis
from vnn_core.catalogs.names import IMAGE_SUFFIXES
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.rendering.recipe import THUMBNAIL_VIEW
from vnn_core.searcher import Hit
from vnn_core.service import replies
from vnn_core.service.edition import Edition, Mask
from vnn_core.service.guard import COOKIE, session_of
from vnn_core.service.live import Live
from vnn_core.store.table import Row

MAX_RESULTS = 1000
SPOOL_BYTES = 8 << 20  # a larger upload waits for its turn on disk

router = APIRouter(prefix="/api")


def _binary(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


_FILE = _binary("application/octet-stream")
_UPLOAD = {"requestBody": {"required": True, "description": "The file's bytes.", **_FILE}}


async def _live(request: Request) -> Live:
    return request.app.state.live


Following = Annotated[Live, Depends(_live)]
Catalog = Annotated[str | None, Query(description="Only this catalog.")]
Label = Annotated[str | None, Query(description="Only shapes with this label.")]
Count = Annotated[int, Query(ge=1, le=MAX_RESULTS)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
ShapeId = Annotated[str, Query(alias="id")]
Owner = Annotated[str | None, Query(description="The id's catalog, if several have that id.")]


@dataclass(frozen=True)
class _Search:
    live: Live
    k: int
    catalog: str | None
    label: str | None

    def answer(self, find: Callable[[Edition, int, Mask], list[Hit]]) -> replies.Results:
        edition = self.live.require_edition()
        hits = find(edition, self.k, edition.shelf.mask(self.catalog, self.label))
        items = edition.shelf.items([edition.shelf.row(hit["id"], hit["catalog"]) for hit in hits])
        results = [
            replies.Result(**hit, thumbnail=_picture_path(edition, item))
            for hit, item in zip(hits, items, strict=True)
        ]
        return replies.Results(release=edition.release.release, results=results)

    async def answer_upload(
        self, request: Request, find: Callable[[Edition, bytes, int, Mask], list[Hit]]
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
                lambda edition, k, allowed: find(edition, file.read(), k, allowed),
                limiter=request.app.state.uploads,
            )


async def _search(
    live: Following, k: Count = 10, catalog: Catalog = None, label: Label = None
) -> _Search:
    return _Search(live, k, catalog, label)


Search = Annotated[_Search, Depends(_search)]


@router.post("/search/mesh", openapi_extra=_UPLOAD)
async def search_by_mesh(
    request: Request,
    search: Search,
    name: Annotated[str, Query(description="The file's name. Its extension gives the format.")],
    up: Annotated[Axis | None, Query(description="By default it is worked out.")] = None,
) -> replies.Results:
    return await search.answer_upload(
        request, lambda edition, data, k, allowed: edition.like_mesh(data, name, up, k, allowed)
    )


@router.post("/search/photo", openapi_extra=_UPLOAD)
async def search_by_photo(request: Request, search: Search) -> replies.Results:
    return await search.answer_upload(request, Edition.like_photo)


@router.get("/search/text")
def search_by_text(
    search: Search, words: Annotated[str, Query(max_length=1000)]
) -> replies.Results:
    return search.answer(lambda edition, k, allowed: edition.like_text(words, k, allowed))


@router.get("/search/shape")
def search_by_stored_shape(
    search: Search, shape_id: ShapeId, id_catalog: Owner = None
) -> replies.Results:
    def find(edition: Edition, k: int, allowed: Mask) -> list[Hit]:
        return edition.like_shape(edition.shelf.row(shape_id, id_catalog), k, allowed)

    return search.answer(find)


@router.get("/store")
def overview(live: Following) -> replies.Overview:
    reply = replies.Overview(
        failures=len(live.failures),
        max_upload_bytes=live.config.max_upload_bytes,
        mesh_suffixes=sorted(MESH_SUFFIXES),
        photo_suffixes=sorted(IMAGE_SUFFIXES),
    )
    if edition := live.edition:
        reply.release, reply.model = edition.release.release, edition.release.model
        reply.can_search_photos = edition.can_search_photos
        reply.can_search_text = edition.can_search_text
        for name, counts in edition.shelf.counts.items():
            labels = {label: count for label, count in counts.items() if label}
            summary = replies.CatalogSummary(name=name, shapes=sum(counts.values()), labels=labels)
            reply.catalogs.append(summary)
    return reply


@router.get("/shapes")
def browse(
    live: Following,
    catalog: Catalog = None,
    label: Label = None,
    offset: Offset = 0,
    limit: Count = 100,
) -> replies.Shapes:
    edition = live.require_edition()
    rows = edition.shelf.rows(catalog, label)
    items = edition.shelf.items(rows[offset : offset + limit])
    shapes = [replies.Shape(**item, thumbnail=_picture_path(edition, item)) for item in items]
    return replies.Shapes(total=len(rows), shapes=shapes)


@router.get("/shape")
def details(live: Following, shape_id: ShapeId, id_catalog: Owner = None) -> replies.Details:
    edition = live.require_edition()
    item = edition.shelf.item(shape_id, id_catalog)
    return replies.Details(
        **item,
        **edition.pictures.measures(item["key"]),
        thumbnail=_picture_path(edition, item),
        views=[_picture_path(edition, item, view) for view in range(edition.view_count)],
    )


@router.get("/file", response_class=Response, responses={200: _FILE})
async def download(
    request: Request, live: Following, shape_id: ShapeId, id_catalog: Owner = None
) -> Response:
    edition = live.require_edition()
    name, data = await to_thread.run_sync(
        edition.downloads.get,
        edition.shelf.item(shape_id, id_catalog),
        limiter=request.app.state.downloads,
    )
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get(
    "/pictures/{key}/{view}", response_class=Response, responses={200: _binary("image/png")}
)
def picture(live: Following, key: str, view: Annotated[int, Path(ge=0)]) -> Response:
    """Take these paths from other replies."""
    png = live.require_edition().pictures.png(key, view)
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(png, headers=headers, media_type="image/png")


@router.get("/failures")
def failures(
    live: Following, catalog: Catalog = None, offset: Offset = 0, limit: Count = 100
) -> replies.Failures:
    """The files that could not be read, with their causes."""
    rows = live.failures
    rows = rows if catalog is None else rows.filter(pc.field("catalog") == catalog)
    return replies.Failures(total=len(rows), failures=rows.slice(offset, limit).to_pylist())


@router.post("/session", status_code=204)
def sign_in(request: Request, response: Response, live: Following) -> None:
    """Trade the token for a cookie, which a browser also sends for pictures and downloads."""
    if token := live.config.token:
        session, secure = session_of(token.get_secret_value()), request.scope["scheme"] == "https"
        response.set_cookie(COOKIE, session, secure=secure, httponly=True, samesite="strict")


def _picture_path(edition: Edition, item: Row, view: int = THUMBNAIL_VIEW) -> str:
    """The recipe is there for caches: with it, the path fixes the pixels."""
    return f"/api/pictures/{item['key']}/{view}?recipe={edition.release.recipe}"
