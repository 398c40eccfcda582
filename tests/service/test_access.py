import socket

import pytest
import requests

from tests.service.conftest import TOKEN
from vnn.cli.serve import serve
from vnn_core.errors import VnnError
from vnn_core.store.store import Store

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8000", "[::1]"]
)
def test_loopback_names_are_answered(server, host):
    assert server.get("/api/store", {"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["a.test", "localhost.a.test", "127.0.0.1.a.test", "a@localhost", ""]
)
def test_other_names_are_refused(server, host):
    for path in ("/", "/health", "/api/store"):
        assert server.get(path, {"Host": host}).status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://a.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_can_link_to_the_page_and_ask_nothing(server, headers):
    assert server.get("/", headers).status_code == 200
    assert server.get("/api/store", headers).status_code == 403
    assert server.post("/api/search/mesh", b"x", headers, name="a.off").status_code == 403


def test_every_reply_has_the_policy(server):
    for path in ("/", "/static/page.js", "/api/store", "/api/shape", "/nothing"):
        headers = server.get(path, {"Origin": server.url}).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none';")
        assert "Access-Control-Allow-Origin" not in headers


def test_every_route_with_data_needs_the_token(strict_server):
    routes = strict_server.get("/openapi.json").json()["paths"]
    wrong = [
        {},
        {"Authorization": "Bearer é"},
        {"Authorization": "Bearer "},
        {"Cookie": "vnn_session="},
    ]
    assert routes.pop("/health")
    assert routes
    for path, [method] in routes.items():
        for headers in wrong:
            assert (
                requests.request(method, strict_server.url + path, headers=headers).status_code
                == 401
            )
    assert strict_server.get("/health").status_code == 200
    assert strict_server.get("/api/store", BEARER | {"Host": "a.test"}).status_code == 200


def test_the_token_is_in_no_url_cookie_or_log(strict_server):
    assert strict_server.get("/api/store", token=TOKEN).status_code == 401
    reply = strict_server.post("/api/session", headers=BEARER)
    cookie = reply.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert strict_server.get("/api/store", {"Cookie": cookie.split(";")[0]}).status_code == 200
    assert TOKEN not in cookie + strict_server.log.read_text()


@pytest.mark.parametrize(
    ("host", "token", "cause"),
    [
        ("0.0.0.0", "", "needs a token"),
        ("::", " ", "needs a token"),
        ("", "", "needs a token"),
        ("127.0.0.1", "short", "16 or more"),
    ],
)
def test_an_open_address_needs_a_good_token(tmp_path, monkeypatch, host, token, cause):
    monkeypatch.setenv("VNN_TOKEN", token)
    with pytest.raises(VnnError, match=cause):
        serve(str(tmp_path / "no store, so nothing can listen"), host)


def test_a_port_in_use_is_named(tmp_path):
    Store.open(tmp_path, create=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(VnnError, match="cannot listen"),
    ):
        serve(str(tmp_path), port=taken.getsockname()[1])
