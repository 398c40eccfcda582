"""Jobs on a head and two worker nodes, with sources and stores on MinIO."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError

import boto3
import joblib
import pytest
from botocore.exceptions import ClientError

from benchmarks.audit import searchable
from benchmarks.faults import commit
from benchmarks.proxy import Proxy
from benchmarks.testbed import BUCKET, CHECKOUT, shape_id
from tests.conftest import S3_PORT
from tests.stages.helpers import cli

STORE = f"--store=s3://{BUCKET}/store/submitted"
# Appended to the uploaded code, which then notes each program that loads it.
WITNESS = """
import sys as _sys
with open({log!r}, "a") as _log:
    print(_sys.argv[0].rpartition("/")[2], __file__, file=_log)
"""


def run(nodes, folder, *command):
    result = subprocess.run(
        [sys.executable, "-P", "-m", *command],
        cwd=folder,
        env=nodes.environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def submit(nodes, folder, *arguments):
    return run(nodes, folder, "ray.scripts.scripts", "job", "submit", *arguments)


@pytest.fixture(scope="module")
def submitted(minio, nodes, tmp_path_factory):
    """Each stage run from an uploaded copy of the checkout: the output, and the witness's log."""
    copy, log = tmp_path_factory.mktemp("copy"), tmp_path_factory.mktemp("witness") / "log"
    for name in ("vnn", "vnn_core", "pipelines", "jobs"):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, copy / name, symlinks=True, ignore=caches)
    for name in ("vnn_core/store/table.py", "pipelines/runtime/cluster.py"):
        with (copy / name).open("a") as file:
            file.write(WITNESS.format(log=str(log)))
    minio.put_shapes("catalogs/first", range(36))
    minio.put_shapes("catalogs/second", range(36, 40))
    stages = {
        "render": [f"s3://{BUCKET}/catalogs/first", "--up=z", "--preset=tiny"],
        "train": ["--preset=tiny"],
        "embed": [f"s3://{BUCKET}/catalogs/second", "--up=z"],
        "evaluate": ["--catalog=first", "--json"],
    }
    output = {
        stage: submit(
            nodes, copy, "--working-dir", ".", "--", "python", f"pipelines/{stage}.py", STORE, *more
        )
        for stage, more in stages.items()
    }
    return output, log


@pytest.mark.slow
def test_each_stage_runs_as_a_ray_job(minio, submitted):
    output, _ = submitted
    runs = {row["command"]: row["outcome"] for row in minio.rows("store/submitted/runs")}
    assert runs == dict.fromkeys(output, "ok")
    assert max(row["shapes"] for row in minio.rows("store/submitted/releases")) == 40
    [printed] = [line for line in output["evaluate"].splitlines() if line.startswith("{")]
    assert json.loads(printed)["queries"] == 9
    stored = minio.rows("store/submitted/metrics")
    scores = {row["metric"]: row["value"] for row in stored if row["label"] is None}
    assert scores["mAP"] == json.loads(printed)["metrics"]["mAP"]


@pytest.mark.slow
def test_drivers_and_both_nodes_run_the_uploaded_code(nodes, submitted):
    output, log = submitted
    loads = [line.split(" ", 1) for line in log.read_text().splitlines()]
    for module in ("vnn_core/store/table.py", "vnn/pipelines/runtime/cluster.py"):
        programs = {program for program, file in loads if file.endswith(module)}
        assert programs >= {"default_worker.py", *(f"{stage}.py" for stage in output)}
    places = {file.removeprefix(f"{nodes.folder}/").partition("/")[0] for _, file in loads}
    assert places == {"head", "0", "1"}


@pytest.fixture(scope="module")
def bare_submit(minio, nodes):
    minio.put_shapes("catalogs/plain", range(4))
    return submit(nodes, CHECKOUT, "pipelines/render.py")


def test_a_bare_submit_takes_its_settings_from_the_environment(minio, bare_submit):
    assert [row["shape"] for row in minio.rows("store/plain/views", "shape")] == [[12, 56, 56]] * 4


THREADS = """
import numpy, threadpoolctl
from vnn.pipelines.runtime.cluster import ray_scope
with ray_scope():
    import faiss
    pools = threadpoolctl.threadpool_info()
    print("threads:", min(faiss.omp_get_max_threads(), *(pool["num_threads"] for pool in pools)))
"""


def test_a_submitted_driver_computes_on_all_the_cores_of_its_node(nodes):
    output = submit(nodes, CHECKOUT, "--", "python", "-c", THREADS)
    assert f"threads: {joblib.cpu_count()}\n" in output


@pytest.mark.slow
def test_two_jobs_with_overlapping_catalogs_lose_nothing_and_double_nothing(
    minio, proxy, nodes, monkeypatch
):
    catalogs = {"left": range(8), "right": range(4, 12)}
    store = f"--store=s3://{BUCKET}/store/shared"

    def embed(name):
        minio.put_shapes(f"catalogs/{name}", catalogs[name])
        return run(
            nodes, CHECKOUT, "vnn", "embed", f"s3://{BUCKET}/catalogs/{name}", store, "--up=z"
        )

    both_ready, arrivals = threading.Barrier(2, timeout=120), itertools.count()

    def commit_views_together(request):
        is_commit = request.creates_object and re.search(commit("shared/views"), request.key)
        if is_commit and next(arrivals) < 2:
            both_ready.wait()
        return request.forward()

    monkeypatch.setattr(proxy, "answer", commit_views_together)
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(embed, catalogs))
    assert all("rendered 8" in output for output in outputs)  # each drew the overlap: they raced
    expected = sorted((name, shape_id(n)) for name, numbers in catalogs.items() for n in numbers)
    shapes = minio.rows("store/shared/shapes")
    assert sorted((row["catalog"], row["id"]) for row in shapes) == expected
    keys = sorted({row["key"] for row in shapes})
    assert len(keys) == 12
    for table in ("views", "features"):
        assert sorted(row["key"] for row in minio.rows(f"store/shared/{table}", "key")) == keys
    release = max(minio.rows("store/shared/releases"), key=lambda row: row["release"])
    described = minio.rows("store/shared/descriptors", "key", "model")
    assert sorted(row["key"] for row in described if row["model"] == release["model"]) == keys
    assert [names[:2] for names in searchable(minio, "store/shared")] == expected

    run(nodes, CHECKOUT, "vnn.jobs.vacuum", store, "--keep-hours=0")
    views = "store/shared/views"
    assert minio.objects(f"{views}/part-").keys() == set(minio.committed_files(views))


def test_the_head_refuses_a_client_without_the_token(nodes):
    with pytest.raises(HTTPError, match="401"):
        urllib.request.urlopen(nodes.environment["RAY_API_SERVER_ADDRESS"] + "/api/jobs/")


def test_the_bucket_policy_lets_no_job_change_a_source(minio, nodes):
    names = "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"
    session = boto3.Session(*(nodes.environment[f"AWS_{name}"] for name in names))
    client = session.client("s3", endpoint_url=minio.endpoint)
    for change in (client.put_object, client.delete_object):
        with pytest.raises(ClientError, match="AccessDenied"):
            change(Bucket=BUCKET, Key="catalogs/first/a.off")


def test_no_credential_reaches_a_log_or_a_table(minio, nodes, bare_submit):
    """Looks at all that the cluster and the stores hold by now, and at two denied runs."""
    texts = [bare_submit]
    for change in ({"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, {}):
        forbidden = f"--store=s3://{BUCKET}/{'store' if change else 'elsewhere'}/plain"
        texts.append(cli("render", forbidden, code=1, env=nodes.environment | change).stderr)
    logs = [file for file in nodes.folder.glob("*/session_latest/logs/**/*") if file.is_file()]
    assert any(file.name.startswith("job-driver") for file in logs)
    texts += [file.read_text(errors="replace") for file in logs]
    texts += [
        str(minio.file_rows(key) if key.endswith(".parquet") else minio.get(key))
        for key in minio.objects("store/")
    ]
    secrets = [nodes.environment[f"AWS_{name}"] for name in ("SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    secrets += ["a-wrong-secret", Path(nodes.environment["RAY_AUTH_TOKEN_PATH"]).read_text()]
    assert not [secret for secret in secrets for text in texts if secret in text]


def test_a_service_that_ignores_conditional_writes_is_refused(bucket, catalog):
    def unconditional(request):
        del request.headers["If-None-Match"]
        return request.forward()

    with Proxy(S3_PORT) as careless:
        careless.answer = unconditional
        environment = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{careless.port}"}
        result = cli("render", catalog, "--store", bucket / "store", code=1, env=environment)
    assert "ignores conditional writes" in result.stderr
    assert [file.path for file in bucket.walk()] == ["store/vnn-store.json"]
