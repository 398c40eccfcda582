"""The web application: the API, its errors, the health check and the page."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from anyio import CapacityLimiter
from fastapi import Depends, FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from vnn_core.errors import VnnError
from vnn_core.search.arguments import NotFound
from vnn_core.service import api, keeping, replies, searches
from vnn_core.service.config import ServiceConfig
from vnn_core.service.guard import Guard, problem
from vnn_core.service.live import Live, NotReady
from vnn_core.service.parameters import refuse_unknown
from vnn_core.store.store import Store

PAGE = Path(__file__).with_name("static")
DOWNLOADS_AT_ONCE = 4
STATUS_OF = {NotFound: 404, NotReady: 409}

log = logging.getLogger(__name__)


def create_app(store: Store, config: ServiceConfig) -> FastAPI:
    """Returns once the store's current release is warm."""
    live = Live(store, config)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Slow requests wait for these, and so never hold the threads that quick ones need.
        app.state.uploads = CapacityLimiter(config.workers)
        app.state.downloads = CapacityLimiter(DOWNLOADS_AT_ONCE)
        with live.following():
            yield

    app = FastAPI(
        title="vnn",
        summary="Search 3D catalogs by mesh, photo, words or stored shape.",
        version=version("vnn"),
        lifespan=lifespan,
        docs_url=None,  # both of FastAPI's viewers load scripts from a CDN
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            VnnError: _refuse,
            RequestValidationError: _refuse_parameters,
            ClientDisconnect: _refuse_cut_upload,
            OSError: _report_outage,
        },
    )
    app.state.live = live
    app.add_middleware(Guard, token=config.token.get_secret_value() if config.token else None)
    # This only describes the token; the guard checks it.
    token = [Security(HTTPBearer(auto_error=False))] if config.token else []
    for router in (searches.router, keeping.router, api.router):
        app.include_router(
            router,
            responses={code: {"model": replies.Problem} for code in ("4XX", 503)},
            dependencies=[Depends(refuse_unknown), *token],
        )
    app.mount("/static", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/health")
    async def health() -> replies.Health:
        """Whether the current release is served. It needs no token."""
        release = live.edition.release.release if live.edition else None
        if not live.is_current:
            return replies.Health(status="stale", release=release)
        return replies.Health(status="ok" if release else "empty", release=release)

    return app


async def _refuse(_: Request, error: VnnError) -> Response:
    return problem(STATUS_OF.get(type(error), 422), str(error))


async def _refuse_parameters(_: Request, error: RequestValidationError) -> Response:
    return problem(422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))


async def _report_outage(_: Request, error: OSError) -> Response:
    log.error("%s", error)
    return problem(503, "the store or the model cannot be read: see the server's log")


async def _refuse_cut_upload(_request: Request, _error: ClientDisconnect) -> Response:
    return problem(400, "the upload was cut short")
