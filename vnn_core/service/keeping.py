"""The routes that keep an upload, and the one that lays it on a stored shape."""

from base64 import b64encode
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from vnn_core.catalogs.names import is_image
from vnn_core.errors import VnnError
from vnn_core.search.results import rounded, rounded_size
from vnn_core.service import replies
from vnn_core.service.bodies import BODY, with_upload
from vnn_core.service.kept import Upload
from vnn_core.service.parameters import FileName, Following, Stored, Unit, Up, binary, row_named
from vnn_core.service.uploads import Sent

router = APIRouter(prefix="/api")


@router.post("/uploads", openapi_extra=BODY)
async def keep_upload(
    request: Request, live: Following, name: FileName, unit: Unit, up: Up = None
) -> replies.Upload:
    """Read a mesh or a photo once, to search with it for a day. The file itself is not kept."""

    def keep(sent: Sent) -> Upload:
        edition = live.require_edition()
        upload = edition.photo_upload(sent) if is_image(name) else edition.upload(sent, up, unit)
        live.kept.add(upload)
        return upload

    return _described(await with_upload(request, name, keep))


@router.get("/uploads/{upload}")
def kept_upload(live: Following, upload: str) -> replies.Upload:
    """What is kept of an upload, and until when."""
    return _described(live.kept.get(upload))


@router.get(
    "/uploads/{upload}/picture", response_class=Response, responses={200: binary("image/png")}
)
def upload_picture(live: Following, upload: str) -> Response:
    """A kept upload's thumbnail."""
    return Response(live.kept.get(upload).picture, media_type="image/png")


@router.get("/compare")
async def compare(
    request: Request,
    live: Following,
    shape: Stored,
    upload: Annotated[str | None, Query(description="A is this kept mesh.")] = None,
    like: Annotated[str | None, Query(description="A is `[CATALOG:]ID[#PART]`.")] = None,
) -> replies.Differences:
    """Lay a stored shape, B, on another shape, A, as `vnn compare` does."""
    edition = live.require_edition()

    def answer() -> replies.Differences:
        if upload is not None and like is None:
            a = edition.loaded(live.kept.get(upload))
        elif like is not None and upload is None:
            a = edition.loaded(row_named(edition, like))
        else:
            raise VnnError("give either `upload` or `like`, to compare the shape with")
        found, legend, pictures = edition.compare(a, edition.loaded(shape.row(edition)))
        return replies.Differences(
            match=found.match,
            scale=found.scale and rounded(found.scale),
            deviation_mm=rounded(found.deviation_mm),
            note=found.note,
            a=found.a,
            b=found.b,
            legend=legend,
            pictures=[b64encode(png).decode() for png in pictures],
        )

    return await to_thread.run_sync(answer, limiter=request.app.state.uploads)


def _described(upload: Upload) -> replies.Upload:
    probe = upload.example and upload.example.probe
    return replies.Upload(
        id=upload.id,
        name=upload.name,
        kind="mesh" if upload.example else "photo",
        size_mm=rounded_size(probe.size_mm) if probe else None,
        size_assumed=probe.size_assumed if probe else None,
        thumbnail=f"/api/uploads/{upload.id}/picture",
        expires=upload.expires,
    )
