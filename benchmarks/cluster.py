"""The main job on the autoscaling cluster of ray_cluster.yaml and MinIO, beside a local run.

python -m benchmarks.cluster FOLDER LOCAL_STORE --up y

What LOCAL_STORE already holds of FOLDER is not rendered or encoded again. Linux only.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import typer

import vnn
from benchmarks.autoscaling import Autoscaled, autoscaling_cluster
from benchmarks.testbed import BUCKET, Minio

STORE = "store/scaled"
TOLERANCE = 0.005
TUNING = {"tune_blocks": 1, "epochs": 3, "min_steps": 0, "batch_size": 8}


def main_job(cluster: Autoscaled, source: str, up: str) -> dict[str, Any]:
    """Render, train, embed and evaluate, each as a submitted job. Returns the evaluation."""
    stages = {
        "render": [source, f"--up={up}"],
        "train": [],
        "embed": [source],
        "evaluate": ["--split=all", "--json"],
    }
    for stage, arguments in stages.items():
        started = time.monotonic()
        log = cluster.submit(stage, *arguments)
        print(f"{stage}: {time.monotonic() - started:.0f} s; running: {cluster.workers()}")
    return dict(json.loads(next(line for line in log.splitlines() if line.startswith("{"))))


def tune_and_lose_a_node(
    cluster: Autoscaled, minio: Minio, changes: dict[str, Any]
) -> dict[str, list[float]]:
    """Fine-tune on two GPU nodes, and kill one after a checkpoint. Returns each metric by epoch."""
    with tempfile.NamedTemporaryFile("w") as config, ThreadPoolExecutor(1) as pool:
        print(json.dumps({"train": TUNING} | changes), file=config, flush=True)
        job = pool.submit(cluster.submit, "train", f"--config={config.name}", "--workers=2")
        while not (saved := [k for k in minio.objects(STORE + "/checkpoints") if ".safet" in k]):
            if job.done():
                raise RuntimeError(f"the job ended with no checkpoint: {job.result()}")
            time.sleep(0.05)
        cluster.kill_a_training_node()
        job.result()
    metrics = defaultdict(list)
    for row in sorted(minio.rows(f"{STORE}/epochs"), key=lambda row: row["epoch"]):
        if row["model"] == Path(saved[0]).stem:
            metrics[row["metric"]].append(row["value"])
    return metrics


def main(folder: Path, local_store: str, up: str = "z") -> None:
    vnn.render(str(folder), local_store, up=up)
    vnn.train(local_store)
    vnn.embed(str(folder), local_store)
    local = vnn.evaluate(local_store, split="all")
    with tempfile.TemporaryDirectory() as data, Minio(Path(data)) as minio:
        for file in filter(Path.is_file, folder.rglob("*")):
            minio.put(f"catalogs/{file.relative_to(folder.parent)}", file.read_bytes())
        settings = minio.job_environment() | {"VNN_STORE": f"s3://{BUCKET}/{STORE}"}
        with autoscaling_cluster(settings) as cluster:
            scaled = main_job(cluster, f"s3://{BUCKET}/catalogs/{folder.name}", up)
            print(f"the nodes of each kind of work: {cluster.places()}")
            for run in minio.rows(f"{STORE}/runs"):
                print(f"devices of {run['command']}: {json.loads(run['config']).get('devices')}")
            cluster.wait_until_empty()
            print("no worker node is left")
    print(f"model: {scaled['model']} on the cluster, {local.model} locally")
    for name, value in local.metrics.items():
        print(f"{name}: {scaled['metrics'][name]:.4f} on the cluster, {value:.4f} locally")
    if any(abs(scaled["metrics"][name] - v) > TOLERANCE for name, v in local.metrics.items()):
        sys.exit(f"the scores differ by more than {TOLERANCE}")


if __name__ == "__main__":
    typer.run(main)
