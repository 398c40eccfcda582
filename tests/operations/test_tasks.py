import time

import pytest

from vnn.pipelines.runtime import tasks
from vnn_core.catalogs.scanning import scan


@pytest.mark.usefixtures("cluster")
def test_a_task_whose_time_is_up_hands_back_its_other_files(catalog, monkeypatch):
    monkeypatch.setattr(tasks, "TASK_SECONDS", 0)
    listing = scan(str(catalog))

    def work(records, reader, job, guard):
        return [record.id for record in records]

    results = tasks.map_files(work, listing.records, listing.source, None)
    assert sorted(results) == sorted([record.id] for record in listing.records)


@pytest.mark.usefixtures("cluster")
def test_tasks_give_their_results_in_order():
    def work(item, scale, offset):
        time.sleep(0.2 * (item == 0))
        return scale * item + offset

    assert list(tasks.map_tasks(work, iter(range(20)), 3, 1)) == list(range(1, 60, 3))
    assert list(tasks.map_tasks(work, [], 3, 1)) == []
