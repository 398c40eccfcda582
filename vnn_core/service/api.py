"""The routes under /api, but for the searches."""

from itertools import islice
from typing import Annotated
from urllib.parse import quote

import numpy as np
import pyarrow.compute as pc
from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response

from vnn_core.catalogs.names import IMAGE_SUFFIXES
from vnn_core.duplicates.usage import where_used
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.search.results import rounded_size, shape_of
from vnn_core.search.signal import Ranking
from vnn_core.service import replies
from vnn_core.service.bodies import MAX_FILES
from vnn_core.service.guard import COOKIE, session_of
from vnn_core.service.parameters import FILE, Count, Filters, Following, Offset, Stored, binary

router = APIRouter(prefix="/api")


@router.get("/store")
def overview(live: Following) -> replies.Overview:
    """The release, its catalogs and fields, and the searches that work on it."""
    reply = replies.Overview(
        failures=len(live.failures),
        max_upload_bytes=live.config.max_upload_bytes,
        max_upload_files=MAX_FILES,
        mesh_suffixes=sorted(MESH_SUFFIXES),
        photo_suffixes=sorted(IMAGE_SUFFIXES),
    )
    if edition := live.edition:
        reply.release, reply.model = edition.release.release, edition.release.model
        reply.can_search_photos, reply.can_search_text = edition.searcher.can_search_photos, True
        reply.catalogs, reply.fields = edition.catalogs, edition.searcher.filters.names
        reply.measures = edition.measures
    return reply


@router.get("/shapes")
def browse(
    live: Following, filters: Filters, offset: Offset = 0, limit: Count = 100
) -> replies.Shapes:
    """Whole files, each by itself."""
    edition = live.require_edition()
    rows = np.flatnonzero(edition.searcher.files_in(edition.searcher.allowed(where=filters)))
    return replies.Shapes(
        total=len(rows), shapes=edition.shapes(rows[offset : offset + limit].tolist())
    )


@router.get("/counts")
def counts(live: Following, filters: Filters, field: str, limit: Count = 100) -> replies.Counts:
    """How many of the allowed files have each value of a field."""
    found = live.require_edition().searcher.counts(field, where=filters)
    return replies.Counts(field=field, values=len(found), counts=dict(islice(found.items(), limit)))


@router.get("/shape")
def details(live: Following, shape: Stored) -> replies.Details:
    """A shape's facts and views, its other files, its parts and where it is used."""
    edition = live.require_edition()
    searcher, row = edition.searcher, shape.row(edition)
    [item] = searcher.items([row])
    _, [[_, *others]] = searcher.models.best(lambda _: Ranking.of({row: 1}, 1), 1)
    probe = searcher.verifier.of_row(row) if searcher.has("part") else None
    uses = where_used(searcher.verifier, probe) if probe else []
    return replies.Details(
        **item | shape_of(item),
        dimensions=rounded_size(item["size_mm"] and np.divide(item["size_mm"], item["unit_mm"])),
        faces=item["triangles"],
        thumbnail=edition.picture_path(row),
        views=[edition.picture_path(row, view) for view in range(edition.view_count)],
        other_files=edition.shapes(sorted(others)),
        parts=edition.shapes(searcher.parts_of(row)),
        used_in=[use._asdict() for use in uses],
    )


@router.get("/file", response_class=Response, responses={200: FILE})
async def download(request: Request, live: Following, shape: Stored) -> Response:
    """A shape's own file; for a part, the file that holds it."""
    edition = live.require_edition()
    name, data = await to_thread.run_sync(
        lambda: edition.downloads.get(edition.searcher.items([shape.row(edition)])[0]),
        limiter=request.app.state.downloads,
    )
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get("/pictures/{key}/{view}", response_class=Response, responses={200: binary("image/png")})
def picture(
    live: Following,
    key: str,
    view: Annotated[int, Path(ge=0)],
    recipe: Annotated[str | None, Query(description="It only tells caches apart.")] = None,
) -> Response:
    """One view as PNG. Take these paths from other replies."""
    png = live.require_edition().pictures.png(key, view)
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(png, headers=headers, media_type="image/png")


@router.get("/failures")
def failures(
    live: Following,
    catalog: Annotated[str | None, Query(description="Only this catalog.")] = None,
    offset: Offset = 0,
    limit: Count = 100,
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
