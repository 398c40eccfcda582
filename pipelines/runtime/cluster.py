"""Ray for a stage: the cluster that RAY_ADDRESS names, or an embedded one on loopback.

Ray starts on the first `connect()`, so a stage with nothing to do never loads it.
"""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

from vnn_core.errors import VnnError

LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, binds to loopback everywhere
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}

QUICK_SECONDS = 20  # of CPU time: about what it takes to start Ray and a pool of actors
POLL_SECONDS = 2  # between looks at the cluster, while work waits
CPU_LABEL = "vnn/render"  # nodes where it is "never" get no work that needs only a CPU
CPU_NODES = {CPU_LABEL: "!never"}

_scopes: list[ExitStack] = []


class Capacity(NamedTuple):
    """Work is cut up for what the cluster has now, and queued for the most that it can grow to."""

    cpus: int  # at least 1: a cluster with none is asked for one
    gpus: int
    cpus_per_node: int  # of the largest node
    most_cpus: int
    most_gpus: int


class Demand:
    """The workers that some work cannot do without, each with a CPU and perhaps a GPU."""

    def __init__(self, workers: int = 1, gpu: bool = False) -> None:
        self.workers, self.gpu = workers, gpu
        self.patience = _setting("VNN_WAIT_SECONDS", 1800)
        self._met = self._looked = time.time()

    def check(self) -> None:
        """Raise if the nodes for them have long been missing. Busy nodes are waited for."""
        if (now := time.time()) - self._looked < POLL_SECONDS:
            return
        self._looked, has = now, sum(_amounts("GPU" if self.gpu else "CPU"))
        if has >= self.workers:
            self._met = now
        elif now - self._met > self.patience:
            raise VnnError(
                f"the work needs {self.workers} {'GPU' if self.gpu else 'CPU'}, and for "
                f"{self.patience} seconds the Ray cluster has had {has}: `ray status` shows why no "
                "node starts, and VNN_WAIT_SECONDS sets how long to wait"
            )


@contextmanager
def ray_scope() -> Iterator[None]:
    """A Ray that `connect()` starts inside the outermost scope stops when that scope ends."""
    with ExitStack() as scope:
        _scopes.append(scope)
        scope.callback(_scopes.pop)
        yield


def is_embedded() -> bool:
    return _address() == "local"


def is_quick(cpu_seconds: float) -> bool:
    """Whether this process should do such work itself. With RAY_ADDRESS set, Ray gets it all."""
    return cpu_seconds < QUICK_SECONDS and "RAY_ADDRESS" not in os.environ


def connect() -> Capacity:
    import ray

    if not ray.is_initialized():
        _scopes[0].callback(ray.shutdown)
        # Ray's native log calls every Ray Data actor's arguments an error, on stderr.
        quiet = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
        _scopes[0].enter_context(patch.dict(os.environ, quiet))
        with ExitStack() as starting:
            if is_embedded():
                _scopes[0].enter_context(patch.dict(os.environ, LOOPBACK_ONLY))
                starting.enter_context(_embedded_start())
            ray.init(_address(), log_to_driver=False, logging_level=logging.ERROR)
    return _capacity()


def _address() -> str:
    return os.environ.get("RAY_ADDRESS", "local")


def _capacity() -> Capacity:
    """Ray does not tell a job how far its autoscaler may go, so the cluster's files do."""
    by_node = _amounts("CPU")
    cpus, gpus = max(1, sum(by_node)), sum(_amounts("GPU"))
    most_cpus, most_gpus = _setting("VNN_MAX_CPUS", 0), _setting("VNN_MAX_GPUS", 0)
    return Capacity(cpus, gpus, max([1, *by_node]), max(cpus, most_cpus), max(gpus, most_gpus))


def _amounts(resource: str) -> list[int]:
    """How much of it each live node has for us."""
    import ray

    return [
        int(node["Resources"].get(resource, 0))
        for node in ray.nodes()
        if node["Alive"] and (resource == "GPU" or node["Labels"].get(CPU_LABEL) != "never")
    ]


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise VnnError(f"{name} must be a whole number, not {text!r}")
    return int(text)


@contextmanager
def _embedded_start() -> Iterator[None]:
    # Ray read the loopback setting when it was imported. Its API server asks the cloud's metadata
    # address even with the dashboard and usage stats off, and no stage needs that server.
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
