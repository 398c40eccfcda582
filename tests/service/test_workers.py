import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.service.servers import wait_for
from vnn_core.errors import Refused, VnnError
from vnn_core.service.lending import Borrowed
from vnn_core.service.workers import Workers


def own_pid():
    return os.getpid()


def own_state(state):
    return state


def crash(_):
    ctypes.string_at(0)


def hang(_, started):
    started.touch()
    time.sleep(3600)


def refuse(_):
    raise Refused("no faces")


def borrow(_, key):
    return Borrowed()[key]()


def fail_to_load():
    raise VnnError("no weights")


def test_a_crash_costs_one_request_and_a_refusal_not_even_the_process():
    workers = Workers(own_pid, 1, 60)
    first = workers.run(own_state)
    with pytest.raises(Refused, match="no faces"):
        workers.run(refuse)
    assert workers.run(own_state) == first != os.getpid()
    with pytest.raises(Refused, match="crashed its reader"):
        workers.run(crash)
    second = workers.run(own_state)
    assert second != first
    del workers
    assert not psutil.pid_exists(second)


def test_a_hang_is_ended_and_holds_up_nobody_else(tmp_path):
    workers, started = Workers(own_pid, 2, 2), tmp_path / "started"
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(workers.run, hang, started)
        wait_for(started.exists)
        other = workers.run(own_state)
        assert not stuck.done()
        with pytest.raises(Refused, match="over the limit of 2 seconds"):
            stuck.result()
    assert workers.run(own_state) == other


def test_a_worker_borrows_from_the_server_and_outlives_its_errors():
    workers = Workers(own_pid, 1, 60, lent={"pid": os.getpid})
    with pytest.raises(KeyError):
        workers.run(borrow, "nothing")
    assert workers.run(borrow, "pid") == os.getpid() != workers.run(own_state)


def test_a_model_that_cannot_load_is_named():
    with pytest.raises(ChildProcessError, match="no weights"):
        Workers(fail_to_load, 1, 60)
