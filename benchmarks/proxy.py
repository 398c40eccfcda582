"""An HTTP proxy on loopback, before an S3 server on loopback, that can spoil any request."""

import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

LONGEST_SILENCE = 90  # seconds; longer than any of the clients waits


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


def s3_error(status: int, code: str) -> Reply:
    body = f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode()
    return Reply(status, [("Content-Length", str(len(body)))], body)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    @property
    def key(self) -> str:
        return unquote(urlsplit(self.path).path).lstrip("/").partition("/")[2]

    @property
    def creates_object(self) -> bool:
        """A plain PUT, or the POST that completes an upload in parts."""
        return self.command == ("POST" if "uploadId=" in self.path else "PUT")

    def forward(self) -> Reply:
        """The signed Host header goes on unchanged, so the signature holds."""
        with closing(HTTPConnection("127.0.0.1", self.server.target_port)) as server:
            del self.headers["Expect"]
            server.request(self.command, self.path, self._body, dict(self.headers))
            reply = server.getresponse()
            headers, body = dict(reply.getheaders()), reply.read()
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = str(len(body))
        return Reply(reply.status, list(headers.items()), body)

    def stay_silent(self) -> None:
        """Until the client hangs up."""
        self.connection.settimeout(LONGEST_SILENCE)
        self.connection.recv(1)

    def handle(self) -> None:
        with suppress(OSError, HTTPException):  # either side may be killed at any moment
            super().handle()

    def do_GET(self) -> None:
        self._body = self._read_body()
        if reply := self.server.answer(self):
            self.send_response_only(reply.status)
            for header in reply.headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)
        else:
            self.close_connection = True

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _read_body(self) -> bytes:
        """Chunks are passed on as they are."""
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, size = b"", -1
        while size:
            line = self.rfile.readline()
            size = int(line.strip() or b"0", 16)
            body += line + self.rfile.read(size + 2)
        return body


class Proxy(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.target_port, self.port = target_port, self.server_address[1]
        self.answer: Callable[[Request], Reply | None] = Request.forward  # None hangs up

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()
