"""Ray for a stage: the cluster that RAY_ADDRESS names, or an embedded one on loopback.

Ray starts on the first `connect()`, so a stage with nothing to do never loads it.
"""

import logging
import os
import sys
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
UNBOUNDED_NODES = 100  # planned for, in a node group with no maximum

_scopes: list[ExitStack] = []


class Capacity(NamedTuple):
    cpus: int
    gpus: int
    cpus_per_node: int  # of the largest node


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
    """What the cluster has, or what its autoscaler may add if that is more."""
    import ray
    from ray._private.state import state

    alive = [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
    config = state.get_cluster_config()
    groups = [
        (group.resources, UNBOUNDED_NODES if group.max_count < 0 else group.max_count)
        for group in (config.node_group_configs if config else ())
        if group.max_count
    ]

    def total(resource: str) -> int:
        sums = (sum(has.get(resource, 0) * n for has, n in nodes) for nodes in (alive, groups))
        return int(max(sums))

    if not total("CPU"):
        raise VnnError("the Ray cluster has no CPU for tasks, and no autoscaler that could add one")
    largest = max(has.get("CPU", 0) for has, _ in alive + groups)
    return Capacity(total("CPU"), total("GPU"), int(largest))


@contextmanager
def _embedded_start() -> Iterator[None]:
    # Ray read the loopback setting when it was imported. Its API server asks the cloud's metadata
    # address even with the dashboard and usage stats off, and no stage needs that server.
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
