"""The cluster of ray_cluster.yaml on loopback: Ray's own autoscaler, whose nodes are processes.

The GPU nodes are only told that they have a GPU, so their workers compute on the CPU.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import yaml
from ray.autoscaler._private.fake_multi_node import node_provider as fake

from benchmarks.testbed import CHECKOUT, RAY_SETTINGS, SMALL_OBJECT_STORE
from vnn.pipelines.runtime.nodes import free_port, kill_with_children, loopback_head

NODES_PER_GROUP, IDLE_SECONDS = 2, 10
WORK = {"_work_for_a_while": "render", "MapWorker": "encode or describe", "RayTrainWorker": "train"}
AUTOSCALER = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",  # as `ray up` sets it
    "RAY_CLOUD_INSTANCE_ID": fake.FAKE_HEAD_NODE_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}


def launcher_settings(config: dict[str, Any]) -> dict[str, str]:
    """The environment that `ray up` gives every container."""
    options = [option for option in config["docker"]["run_options"] if option.startswith("--env=")]
    return dict(option.removeprefix("--env=").split("=", 1) for option in options)


def _reduced(config: dict[str, Any], port: int) -> dict[str, Any]:
    """The same node groups, with two nodes each of one CPU, which soon count as idle."""
    groups = config["available_node_types"]
    head = groups.pop(config["head_node_type"])
    small = {"CPU": 1, "object_store_memory": 128 << 20}
    for group in groups.values():
        group.pop("docker", None)
        group.update(node_config={}, max_workers=NODES_PER_GROUP)
        group["resources"] |= small
    groups[fake.FAKE_HEAD_NODE_TYPE] = head | {"node_config": {}, "max_workers": 0}
    # The wheel lacks the defaults of the provider type `fake_multinode`, so its class is named.
    provider = {
        "type": "external",
        "module": f"{fake.__name__}.FakeMultiNodeProvider",
        "gcs_address": f"127.0.0.1:{port}",
        "launch_multiple": True,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
    }
    return config | {
        "provider": provider,
        "docker": {},
        "head_node_type": fake.FAKE_HEAD_NODE_TYPE,
        "idle_timeout_minutes": IDLE_SECONDS / 60,
    }


class Autoscaled:
    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment

    def submit(self, stage: str, *arguments: str, **settings: str) -> str:
        """Run `pipelines/STAGE.py` as a job, and return its log. Raises if it fails."""
        command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "job", "submit"]
        command += [f"--runtime-env-json={json.dumps({'env_vars': settings})}"] if settings else []
        command += ["--", "python", f"pipelines/{stage}.py", *arguments]
        job = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if job.returncode:
            raise RuntimeError(job.stdout + job.stderr)
        return job.stdout

    def workers(self) -> list[str]:
        """The group of each worker node that is running."""
        running = [node for node in self._list("nodes") if node["state"] == "ALIVE"]
        return [self._group(node) for node in running if not node["is_head_node"]]

    def wait_until_empty(self, seconds: float = 12 * IDLE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while left := self.workers():
            if time.monotonic() > deadline:
                raise TimeoutError(f"still running: {left}")
            time.sleep(1)

    def places(self) -> dict[str, list[str]]:
        """For each kind of work so far, the group of every node that did some."""
        groups = {node["node_id"]: self._group(node) for node in self._list("nodes")}
        nodes = defaultdict(set)
        for task in self._list("tasks"):
            for name, work in WORK.items():
                if task["func_or_class_name"].startswith(name) and task["node_id"]:
                    nodes[work].add(task["node_id"])
        return {work: sorted(groups[node] for node in used) for work, used in nodes.items()}

    def kill_a_training_node(self) -> None:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "RayTrainWorker" in " ".join(process.cmdline()):
                    raylet = next(one for one in process.parents() if one.name() == "raylet")
                    return kill_with_children(raylet.pid)
        raise LookupError("no worker is training")

    @staticmethod
    def _group(node: dict[str, Any]) -> str:
        resources = node["resources_total"]
        return "gpu" if "GPU" in resources else "cpu" if "CPU" in resources else "head"

    def _list(self, what: str) -> list[dict[str, Any]]:
        token = Path(self.environment["RAY_AUTH_TOKEN_PATH"]).read_text()
        address = f"{self.environment['RAY_API_SERVER_ADDRESS']}/api/v0/{what}?limit=10000"
        request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
        with urllib.request.urlopen(request) as reply:
            return list(json.load(reply)["data"]["result"]["result"])


@contextmanager
def autoscaling_cluster(environment: dict[str, str]) -> Iterator[Autoscaled]:
    """A head with no CPU and no worker. Every process gets these environment variables."""
    config, port = yaml.safe_load((CHECKOUT / "ray_cluster.yaml").read_text()), free_port()
    settings = launcher_settings(config) | {"VNN_MAX_CPUS": str(NODES_PER_GROUP)}
    settings |= RAY_SETTINGS | AUTOSCALER | environment
    head_cpus = config["available_node_types"][config["head_node_type"]]["resources"]["CPU"]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file, ExitStack() as stack:
        print(json.dumps(_reduced(config, port)), file=file, flush=True)
        options = f"--num-cpus={head_cpus}", f"--autoscaling-config={file.name}", SMALL_OBJECT_STORE
        with chdir(CHECKOUT), patch.dict(os.environ, settings):
            client = stack.enter_context(loopback_head(*options, port=port))
        yield Autoscaled(os.environ | client)
