"""A cluster that promises nodes, and never starts one."""

import os
import shutil

import pytest

from benchmarks.testbed import SMALL_OBJECT_STORE
from tests.stages.helpers import cli
from vnn.pipelines.runtime.nodes import loopback_head


@pytest.fixture(scope="module")
def barren():
    with loopback_head("--num-cpus=0", "--num-gpus=0", SMALL_OBJECT_STORE) as client:
        yield os.environ | client | {"VNN_MAX_GPUS": "2", "VNN_WAIT_SECONDS": "1"}


@pytest.mark.parametrize(
    ("config", "need"),
    [
        ("render: {size: 28}", "1 CPU"),
        ("encoder: {size: 28}", "1 GPU"),
        ("train: {tune_blocks: 1}", "2 GPU"),
    ],
    ids=["tasks", "actors", "training"],
)
def test_a_request_that_is_never_met_fails_with_a_message(
    barren, trained_store, catalog, tmp_path, config, need
):
    store = shutil.copytree(trained_store, tmp_path / "store")
    (tmp_path / "recipe.yaml").write_text(config)
    recipe = "--preset=tiny", f"--config={tmp_path / 'recipe.yaml'}", "--workers=2"
    result = cli("run", catalog, f"--store={store}", *recipe, code=1, env=barren)
    assert f"waited 1 second for {need}, and the Ray cluster has 0" in result.stderr
