import os
import signal
import time

import pytest

from vnn.pipelines.runtime import pools, tasks
from vnn.pipelines.runtime.cluster import ray_scope
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import VnnError


@pytest.fixture(params=["ray", "children"])
def pool(request, monkeypatch):
    if request.param == "ray":
        request.getfixturevalue("cluster")
    else:
        monkeypatch.setattr(pools, "is_connected", lambda: False)
    with ray_scope():
        yield request.param


def test_a_task_whose_time_is_up_hands_back_its_other_files(pool, catalog, monkeypatch):
    monkeypatch.setattr(tasks, "TASK_SECONDS", 0)
    listing = scan(str(catalog))

    def work(records, reader, job, guard):
        return [record.id for record in records]

    results = tasks.map_files(work, listing.records, listing.source, None)
    assert sorted(results) == sorted([record.id] for record in listing.records)


def test_blocks_give_their_results_in_order(pool):
    def work(block, scale, offset):
        time.sleep(0.2 * (0 in block))
        return [scale * item + offset for item in block], os.getpid()

    results = list(tasks.map_blocks(work, range(20), 3, 1, most=2, cpu_seconds=10))
    assert [item for block, _ in results for item in block] == list(range(1, 60, 3))
    assert os.getpid() not in {pid for _, pid in results}
    assert list(tasks.map_blocks(work, [], 3, 1, most=2, cpu_seconds=10)) == []


def test_a_moment_of_work_stays_in_the_driver():
    results = tasks.map_blocks(lambda block: (block, os.getpid()), "abc", most=2, cpu_seconds=1)
    assert list(results) == [("ab", os.getpid()), ("c", os.getpid())]


def test_a_workers_error_reaches_the_driver_and_its_printing_does_not(pool, capfd):
    def work(block):
        os.write(1, b"a library's chatter")
        raise VnnError("the cause")

    with pytest.raises(VnnError, match="the cause"):
        list(tasks.map_blocks(work, [1], most=1, cpu_seconds=10))
    assert "chatter" not in capfd.readouterr().out


def test_a_file_that_crashes_or_hangs_its_worker_costs_only_itself(pool, catalog, monkeypatch):
    def work(records, reader, job, guard):
        done = []
        for record in records:
            with guard():
                if record.id == job["crash"]:
                    os.kill(os.getpid(), signal.SIGSEGV)
                if record.id == job["hang"]:
                    time.sleep(3600)
            done.append(record.id)
        return done

    monkeypatch.setenv("VNN_FILE_SECONDS", "1")
    listing = scan(str(catalog))
    ids = [record.id for record in listing.records]
    job = {"crash": ids[3], "hang": ids[40]}
    results = list(tasks.map_files(work, listing.records, listing.source, job))
    assert sorted(r.id for r in results if isinstance(r, ShapeRecord)) == [ids[3], ids[40]]
    done = [name for result in results if isinstance(result, list) for name in result]
    assert sorted(done) == ids[:3] + ids[4:40] + ids[41:]
