"""Promotions, crashes, hangs and floods, against a running server."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

import vnn
from tests.service.conftest import ORDINARY, TOKEN, new_shape
from tests.service.servers import promote_another_model, serving, wait_for
from vnn_core.store.releases import require_release, switch
from vnn_core.store.store import Store

BEARER = {"Authorization": f"Bearer {TOKEN}"}
CHAIR = new_shape("chair")


def upload(server, data):
    return server.post("/api/search/mesh", data, BEARER, name="a.off", up="z")


def test_a_store_that_is_not_multimodal_says_so(strict_server):
    overview = strict_server.get("/api/store", BEARER).json()
    assert (overview["can_search_photos"], overview["can_search_text"]) == (False, True)
    photo = (ORDINARY / "photos" / "clean.png").read_bytes()
    reply = strict_server.post("/api/search/photo", photo, BEARER)
    assert reply.status_code == 422
    assert "--multimodal" in reply.text
    found = strict_server.get("/api/search/text", BEARER, words="a chair").json()
    assert (found["by_name_only"], found["results"][0]["label"]) == (["shapes"], "chair")


def test_an_upload_over_the_limit_is_refused(strict_server):
    declared, streamed = bytes(5_000_001), (bytes(1_000_001) for _ in range(5))
    for data in (declared, streamed):
        reply = upload(strict_server, data)
        assert reply.status_code == 413
        assert "5,000,000 bytes" in reply.text
    assert upload(strict_server, bytes(5_000_000)).status_code == 422


def test_a_promotion_under_load_loses_no_request(strict_server, own_store, tmp_path):
    (file := tmp_path / "chair.off").write_bytes(CHAIR)
    before, old_workers = vnn.Searcher(own_store), strict_server.workers()
    replies, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.1):
            replies.append(upload(strict_server, CHAIR))

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            wait_for(lambda: replies)
            release = promote_another_model(Store.open(own_store)).release
            wait_for(lambda: replies[-1].json().get("release") == release)
        finally:
            done.set()
    assert not any(client.exception() for client in clients)
    assert {reply.status_code for reply in replies} == {200}
    expected = {
        searcher.release.release: [hit["score"] for hit in searcher.search(file, up="z")]
        for searcher in (before, vnn.Searcher(own_store))
    }
    assert expected[release] != expected[release - 1]
    for reply in (reply.json() for reply in replies):
        assert [hit["score"] for hit in reply["results"]] == expected[reply["release"]]
    wait_for(lambda: not any(worker.is_running() for worker in old_workers))


def test_an_empty_store_then_a_first_release_then_a_damaged_one(trained_store, tmp_path):
    empty = Store.open(tmp_path, create=True)
    with serving(tmp_path) as server:
        assert server.get("/health").json() == {"status": "empty", "release": None}
        assert server.get("/api/store").json()["catalogs"] == []
        assert upload(server, CHAIR).status_code == 409

        shutil.copytree(
            trained_store, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("releases")
        )
        good = require_release(Store.open(trained_store))
        fields = {"model": good.model, "recipe": good.recipe, "shapes": good.shapes}
        first = switch(empty, None, index=good.index, **fields)
        wait_for(lambda: server.get("/health").json() == {"status": "ok", "release": 1})

        switch(empty, first, index="missing", **fields)
        wait_for(lambda: server.get("/health").json() == {"status": "stale", "release": 1})
        assert upload(server, CHAIR).json()["release"] == 1
        workers = server.workers()
    assert workers
    wait_for(lambda: not any(map(is_alive, workers)))


def is_alive(process):
    """A process shows as a zombie before its last thread has ended."""
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def test_the_server_outlives_its_workers(strict_server):
    workers = strict_server.workers()
    for worker in workers:
        worker.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, workers)))
    assert strict_server.get("/health").json()["status"] == "ok"
    assert upload(strict_server, CHAIR).status_code == 200


def test_an_upload_that_never_ends_gets_its_cause(strict_server):
    assert upload(strict_server, CHAIR).status_code == 200
    workers = strict_server.workers()
    for worker in workers:
        worker.suspend()
    reply = upload(strict_server, CHAIR)
    for worker in filter(is_alive, workers):
        worker.resume()
    assert reply.status_code == 422
    assert "over the limit of 4 seconds" in reply.text
    assert upload(strict_server, CHAIR).status_code == 200
