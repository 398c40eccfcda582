import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import vnn
from tests.stages.helpers import private_copy
from vnn.jobs.reproduce.vnn_tables import ROWS
from vnn.pipelines.training.worker import worker_batches
from vnn_core.models.presets import load_recipe
from vnn_core.store.registry import load_model
from vnn_core.store.store import Store


@pytest.mark.parametrize("seed", range(20))
def test_workers_share_out_the_same_global_batches_evenly(seed):
    random = np.random.default_rng(seed)
    workers = int(random.integers(1, 5))
    size, order = workers * int(random.integers(1, 6)), random.permutation(random.integers(4, 60))
    shares = [worker_batches(order, size, rank, workers) for rank in range(workers)]
    for step, parts in enumerate(zip(*shares, strict=True)):
        assert len({len(part) for part in parts}) == 1
        batch = order[step * size :][: workers * len(parts[0])]
        assert sorted(np.concatenate(parts)) == sorted(batch)
    assert sum(len(part) for share in shares for part in share) > len(order) - workers


@pytest.mark.slow
def test_fine_tuning_on_two_workers_survives_the_loss_of_one(trained_store, catalog, tmp_path):
    _, store = private_copy(trained_store, catalog, tmp_path)
    config = tmp_path / "tune.yaml"
    config.write_text("train: {tune_blocks: 1, epochs: 3, batch_size: 8}\nencoder: {size: 28}")

    def kill_a_worker_after_a_checkpoint():
        while not (found := list(tmp_path.glob("store/checkpoints/*.safetensors"))):
            assert not finished.wait(0.05)
        family = psutil.Process().children(recursive=True)
        next(p for p in family if "RayTrainWorker" in " ".join(p.cmdline())).kill()
        return found[0].stem

    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        killer = pool.submit(kill_a_worker_after_a_checkpoint)
        try:
            model = vnn.train(store, preset="tiny", config=str(config), workers=2).model
        finally:
            finished.set()
    opened = Store.open(store)
    assert killer.result() == model
    assert (
        max(
            row["value"]
            for row in opened.epochs.rows(model)
            if row["metric"] == "train/resumed after"
        )
        >= 1
    )
    losses = [row for row in opened.epochs.rows(model) if row["metric"] == "train/loss"]
    assert [row["epoch"] for row in losses] == [1, 2, 3]
    assert losses[-1]["value"] < losses[0]["value"]
    assert load_model(opened, model).encoder_weights


def test_more_workers_than_the_cluster_has_is_an_error(trained_store, tmp_path):
    store = str(shutil.copytree(trained_store, tmp_path / "store"))
    with pytest.raises(vnn.VnnError, match="4096 training workers were asked for"):
        vnn.train(store, seed=5, workers=4096)


def test_every_row_of_the_papers_tables_is_a_valid_recipe():
    recipes = {load_recipe("paper", overrides=row.changes) for row in ROWS if row.table == 3}
    assert len(recipes) == 16
    assert all(load_recipe("paper", overrides=row.changes).train.epochs == 150 for row in ROWS)


def test_reproduce_puts_the_published_figures_beside_ours(trained_store, catalog, tmp_path):
    source, store = private_copy(trained_store, catalog, tmp_path)
    result = vnn.reproduce(str(source), store, table=[2, 4], preset="tiny")
    assert [(r.table, r.row) for r in result.results] == [(2, "VNN"), (4, "VNN"), (4, "VNN + TCL")]
    assert result.results[1].ours.model != result.results[2].ours.model
    assert f"{100 * result.results[2].ours.metrics['mAP']:.1f} (89.5)" in str(result)
    assert any("encoder.name" in line for line in result.differences)
    assert vnn.status(store).model == vnn.status(str(trained_store)).model
