"""Job: the search page and the HTTP API."""

import logging
import os
import re
import socket
from typing import Annotated

from pydantic import SecretStr
from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import say
from vnn_core.errors import VnnError
from vnn_core.migration import open_store
from vnn_core.service.config import ServiceConfig, is_loopback

DEFAULTS = ServiceConfig()
MAKE_A_TOKEN = "set VNN_TOKEN, for example to the output of `openssl rand -hex 16`"


def serve(
    store: options.StoreUri,
    host: Annotated[
        str, Option(envvar="VNN_HOST", help="Any address but loopback needs a token in VNN_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_upload_mb: Annotated[
        int, Option(envvar="VNN_MAX_UPLOAD_MB", min=1, help="The largest upload, in megabytes.")
    ] = DEFAULTS.max_upload_bytes // 10**6,
    upload_seconds: Annotated[
        float, Option(envvar="VNN_UPLOAD_SECONDS", min=1, help="The time limit for one upload.")
    ] = DEFAULTS.upload_seconds,
) -> None:
    """Serve a search page and an HTTP API, following the store's current release."""
    config = ServiceConfig(
        token=_token(host), max_upload_bytes=max_upload_mb * 10**6, upload_seconds=upload_seconds
    )
    opened = open_store(store)
    with _listen(host, port) as listener:
        import uvicorn

        from vnn_core.service.app import create_app
        from vnn_core.service.uploads import use_one_blas_thread

        logging.basicConfig(format="%(message)s")
        logging.getLogger("vnn_core.service").setLevel(logging.INFO)
        say(f"loading {opened.root}")
        app = create_app(opened, config)
        use_one_blas_thread()
        say(f"serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        # No access log: what people search for is their own business.
        settings = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=10
        )
        uvicorn.Server(settings).run([listener])


def _token(host: str) -> SecretStr | None:
    """Never a flag, since other users can read a command line."""
    token = os.environ.get("VNN_TOKEN", "").strip()
    if not token and not is_loopback(host):
        raise VnnError(f"other machines could reach {host}, so it needs a token: {MAKE_A_TOKEN}")
    if token and not re.fullmatch(r"[!-~]{16,}", token):
        raise VnnError(f"a token is 16 or more ASCII characters, with no space: {MAKE_A_TOKEN}")
    return SecretStr(token) if token else None


def _listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise VnnError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
