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


def crash():
    ctypes.string_at(0)


def hang(started):
    started.touch()
    time.sleep(3600)


def refuse():
    raise Refused("no faces")


def borrow(name):
    return getattr(Borrowed(), name)()


def fail_to_start():
    raise VnnError("no cache")


def test_a_crash_costs_one_request_and_a_refusal_not_even_the_process():
    workers = Workers(own_pid, 1, 60)
    first = workers.run(own_pid)
    with pytest.raises(Refused, match="no faces"):
        workers.run(refuse)
    assert workers.run(own_pid) == first != os.getpid()
    with pytest.raises(Refused, match="crashed its reader"):
        workers.run(crash)
    second = workers.run(own_pid)
    assert second != first
    del workers
    assert not psutil.pid_exists(second)


def test_a_hang_is_ended_and_holds_up_nobody_else(tmp_path):
    workers, started = Workers(own_pid, 2, 2), tmp_path / "started"
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(workers.run, hang, started)
        wait_for(started.exists)
        other = workers.run(own_pid)
        assert not stuck.done()
        with pytest.raises(Refused, match="over the limit of 2 seconds"):
            stuck.result()
    assert workers.run(own_pid) == other


def test_a_worker_borrows_from_the_server_and_outlives_its_errors():
    workers = Workers(own_pid, 1, 60, lent=os)
    with pytest.raises(AttributeError):
        workers.run(borrow, "nothing")
    assert workers.run(borrow, "getpid") == os.getpid() != workers.run(own_pid)


def test_a_worker_that_cannot_start_gives_its_cause():
    with pytest.raises(ChildProcessError, match="no cache"):
        Workers(fail_to_start, 1, 60)
