"""Ray for a stage: the cluster that RAY_ADDRESS names, or an embedded one on loopback.

Ray starts on the first `connect()`, so a stage with nothing to do never loads it.
"""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

from vnn.pipelines.runtime.ray_internals import forget_token, own_gpus, private_start
from vnn_core.errors import VnnError
from vnn_core.text import counted

LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, binds to loopback everywhere
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}

QUICK_SECONDS = 20  # of CPU time: about what it takes to start Ray and a pool of actors
CPU_LABEL = "vnn/render"  # nodes where it is "never" get no work that needs only a CPU
CPU_NODES = {CPU_LABEL: "!never"}
LONGEST_TEMP_ROOT = 20  # a socket's path has 103 bytes, and Ray's own names take the rest

_scopes: list[ExitStack] = []


class Capacity(NamedTuple):
    """Work is cut up for what the cluster has now, and queued for the most that it can grow to."""

    cpus: int  # at least 1: a cluster with none is asked for one
    gpus: int
    cpus_per_node: int  # of the largest node
    most_cpus: int
    most_gpus: int


@contextmanager
def ray_scope() -> Iterator[None]:
    """A Ray that `connect()` starts inside the outermost scope stops when that scope ends."""
    with ExitStack() as scope:
        _scopes.append(scope)
        scope.callback(_scopes.pop)
        scope.enter_context(_driver_threads())
        yield


def on_exit(action: Callable[[], object]) -> None:
    """Call it when the outermost scope ends."""
    _scopes[0].callback(action)


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def is_embedded() -> bool:
    return _address() == "local"


def is_quick(cpu_seconds: float) -> bool:
    """Whether such work would be done here before Ray's workers had started.

    Ray gets it all the same if RAY_ADDRESS is `local`, or on a node that offers us no CPU.
    """
    if cpu_seconds >= QUICK_SECONDS or os.environ.get("RAY_ADDRESS") == "local":
        return False
    if is_embedded():
        return True
    import ray

    connect()
    return bool(_offers("CPU").get(ray.get_runtime_context().get_node_id()))


def has_only_own_cpus() -> bool:
    """Whether Ray would offer no GPU and no other machine."""
    if "RAY_ADDRESS" in os.environ:
        return False
    return len(live("CPU")) == 1 and not any(live("GPU")) if is_connected() else not own_gpus()


def own_cpus() -> int:
    from joblib import cpu_count  # heeds a container's limit

    return cpu_count()


def connect() -> Capacity:
    """Ray does not tell a job how far its autoscaler may go, so the cluster's files do."""
    import ray

    most_cpus, most_gpus = _setting("VNN_MAX_CPUS", 0), _setting("VNN_MAX_GPUS", 0)
    if not ray.is_initialized():
        _start(_scopes[0])
    by_node = live("CPU")
    cpus, gpus = max(1, sum(by_node)), sum(live("GPU"))
    if is_embedded():
        most_cpus = most_gpus = 0
    return Capacity(cpus, gpus, max([1, *by_node]), max(cpus, most_cpus), max(gpus, most_gpus))


def live(resource: str) -> list[int]:
    """How many of a resource, "CPU" or "GPU", each running node has for us."""
    return [*_offers(resource).values()]


def _offers(resource: str) -> dict[str, int]:
    import ray

    return {
        node["NodeID"]: int(node["Resources"].get(resource, 0))
        for node in ray.nodes()
        if node["Alive"] and (resource == "GPU" or node["Labels"].get(CPU_LABEL) != "never")
    }


def wait_seconds() -> int:
    """How long work waits for its workers."""
    return max(1, _setting("VNN_WAIT_SECONDS", 1800))


def unmet(resource: str, count: int = 1) -> VnnError:
    waited = counted(wait_seconds(), "second[s]")
    return VnnError(
        f"the work waited {waited} for {count} {resource}, and the Ray cluster has "
        f"{sum(live(resource))}: `ray status` shows what is busy or does not start, and "
        "VNN_WAIT_SECONDS sets how long to wait"
    )


def temp_root() -> str:
    """A folder for Ray's logs and sockets. It takes no path that is long, or not ASCII."""
    usual = tempfile.gettempdir()
    fits = usual.isascii() and len(usual) <= LONGEST_TEMP_ROOT
    return os.environ.get("RAY_TMPDIR") or (usual if fits or os.name == "nt" else "/tmp")


def _start(scope: ExitStack) -> None:
    import ray

    with ExitStack() as starting:
        if is_embedded():
            scope.enter_context(patch.dict(os.environ, LOOPBACK_ONLY, RAY_TMPDIR=temp_root()))
            scope.callback(forget_token)
            starting.enter_context(private_start())
        scope.callback(ray.shutdown)
        starting.enter_context(_quiet_native_log())
        ray.init(_address(), log_to_driver=False, logging_level=logging.ERROR)


@contextmanager
def _quiet_native_log() -> Iterator[None]:
    """It calls each Ray Data actor's arguments an error, and announces a change of its level."""
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    with (
        patch.dict(os.environ, RAY_BACKEND_LOG_LEVEL=level),
        tempfile.TemporaryFile() as held,
        open(os.dup(2), "wb") as stderr,
    ):
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if b"Set ray log level" not in line)


@contextmanager
def _driver_threads() -> Iterator[None]:
    """A submitted job inherits one thread from the actor that starts it. Give it the machine's."""
    job = os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR")
    chosen = job and "OMP_NUM_THREADS" in json.loads(job)["runtime_env"].get("env_vars", ())
    if not job or chosen or os.environ.get("OMP_NUM_THREADS") != "1":
        yield
        return
    from threadpoolctl import threadpool_limits

    with patch.dict(os.environ, OMP_NUM_THREADS=str(own_cpus())), threadpool_limits(own_cpus()):
        yield


def _address() -> str:
    return os.environ.get("RAY_ADDRESS", "local")


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise VnnError(f"{name} must be a whole number, not {text!r}")
    return int(text)
