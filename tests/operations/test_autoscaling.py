"""The main job on the cluster of ray_cluster.yaml, from no worker at all: a short version of
benchmarks/cluster.py."""

import json
import sys

import pytest

from benchmarks.autoscaling import autoscaling_cluster
from benchmarks.cluster import STORE, main_job, tune_and_lose_a_node
from benchmarks.testbed import BUCKET

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are found by their titles")
NO_GPU = "CPU (Ray gave a GPU that torch cannot use)"


@pytest.fixture(scope="module")
def autoscaled(minio):
    settings = {"VNN_STORE": f"s3://{BUCKET}/{STORE}", "VNN_PRESET": "tiny"}
    with autoscaling_cluster(minio.job_environment() | settings) as cluster:
        assert cluster.workers() == []
        yield cluster


@pytest.fixture(scope="module")
def evaluation(minio, autoscaled):
    minio.put_shapes("catalogs/scaled", range(36))
    return main_job(autoscaled, f"s3://{BUCKET}/catalogs/scaled", "z")


def test_each_kind_of_work_starts_its_own_kind_of_node(minio, autoscaled, evaluation):
    assert evaluation["queries"] == 36
    places = {work: set(groups) for work, groups in autoscaled.places().items()}
    assert (places["render"], places["train"]) == ({"cpu"}, {"gpu"})
    assert "gpu" in places["encode or describe"]  # and the devices show that no other node encoded
    [train] = [row for row in minio.rows(f"{STORE}/runs") if row["command"] == "train"]
    devices = json.loads(train["config"])["devices"]
    assert devices["encode"] == devices["train"] == [NO_GPU]


@pytest.mark.usefixtures("evaluation")
@pytest.mark.slow
def test_fine_tuning_on_two_gpu_nodes_survives_the_loss_of_one(minio, autoscaled):
    metrics = tune_and_lose_a_node(autoscaled, minio, {"encoder": {"size": 28}})
    assert min(metrics["train/resumed after"]) >= 1
    assert len(metrics["train/loss"]) == len(metrics["validation/loss"]) == 3
    assert metrics["train/loss"][-1] < metrics["train/loss"][0]


@pytest.mark.usefixtures("evaluation")
def test_the_cluster_scales_back_to_zero(autoscaled):
    autoscaled.wait_until_empty()
    assert autoscaled.workers() == []
