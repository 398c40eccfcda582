"""Who may ask: checks of the Host, the calling site and the token, and the browser's rules."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vnn_core.service.config import is_loopback
from vnn_core.text import one_line

COOKIE = "vnn_session"
BROWSER_RULES = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"\[?(.*?)\]?(?::\d+)?")


def session_of(token: str) -> str:
    """What a browser keeps in its cookie. The token cannot be recovered from it."""
    return hmac.new(token.encode(), COOKIE.encode(), "sha256").hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_rules(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(BROWSER_RULES)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = self._refusal(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_rules)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        # A site can point its own name at 127.0.0.1. It cannot learn a token that way.
        host = _HOST.fullmatch(request.headers.get("host", ""))
        if not self._token and not (host and is_loopback(host[1])):
            return problem(400, "without a token, this server answers only as localhost")
        if not request.scope["path"].startswith("/api/"):  # the page itself holds no data
            return None
        if _is_cross_site(request):
            return problem(403, "requests from other sites are refused")
        if self._token and not _knows(self._token, request):
            return problem(401, "the token is missing or wrong", {"WWW-Authenticate": "Bearer"})
        return None


def _is_cross_site(request: HTTPConnection) -> bool:
    if site := request.headers.get("sec-fetch-site"):  # sent only to localhost and over HTTPS
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _knows(token: str, request: HTTPConnection) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(given.strip().encode(), token.encode())
    return hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), session_of(token).encode())


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": one_line(detail)}, status, headers)
