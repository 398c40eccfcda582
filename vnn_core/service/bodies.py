"""An upload's bytes: one file as the request's body, or a form of a model and its side files."""

from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from anyio import to_thread
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from vnn_core.errors import Refused
from vnn_core.service.parameters import FILE
from vnn_core.service.uploads import Sent

SPOOL_BYTES = 8 << 20  # a larger upload waits for its turn on disk
MAX_FILES = 200
BODY = {
    "requestBody": {
        "required": True,
        "description": "The file's bytes, or a form of files: a model, and then its side files.",
        **FILE,
    }
}

Result = TypeVar("Result")


async def with_upload(request: Request, name: str, use: Callable[[Sent], Result]) -> Result:
    """`use` runs in a thread, when it is this upload's turn."""
    with ExitStack() as closing:
        is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
        (_, first), *sides = await (_form if is_form else _body)(request, closing)
        return await to_thread.run_sync(
            lambda: use(Sent(name, first.read(), {path: side.read() for path, side in sides})),
            limiter=request.app.state.uploads,
        )


async def _body(request: Request, closing: ExitStack) -> list[tuple[str, IO[bytes]]]:
    file = closing.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
    async for chunk in _within_limit(request):
        file.write(chunk)
    file.seek(0)
    return [("", file)]


async def _form(request: Request, closing: ExitStack) -> list[tuple[str, IO[bytes]]]:
    parser = MultiPartParser(
        request.headers, _within_limit(request), max_files=MAX_FILES, max_fields=0
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as cause:
        raise Refused(f"not a form of up to {MAX_FILES} files: {cause}") from None
    parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
    if not parts:
        raise Refused("the form holds no file")
    return [(part.filename or "", closing.enter_context(part.file)) for part in parts]


async def _within_limit(request: Request) -> AsyncGenerator[bytes, None]:
    limit, size = request.app.state.live.config.max_upload_bytes, 0
    too_large = HTTPException(413, f"too large: over the upload limit of {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk
