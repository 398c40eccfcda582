"""Faults that strike when a job makes a given S3 request, so that each lands in a known place."""

import hashlib
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.proxy import Reply, Request, s3_error
from benchmarks.testbed import Cluster, Minio

WORKER, NODE, DRIVER = "SIGKILL of the worker", "SIGKILL of its node", "SIGKILL of the driver"
ERRORS, SILENCE = "S3 errors", "S3 time-out"
RESTART, FULL_DISK = "S3 restart", "full disk"
CHECKPOINT = r"checkpoints/\w+\.safetensors"
OUTAGE_SECONDS = 4
SLOW_REQUEST_SECONDS = 0.75


@dataclass
class Fault:
    kind: str
    place: str  # a pattern: the key of the write that sets it off
    lands: bool = False  # whether that write takes effect, unknown to its sender
    delay: float = 0  # if set, sources are slow, and it strikes at a read after so many seconds
    struck: float | None = None

    def __str__(self) -> str:
        moment = "after writing" if self.lands else "on writing"
        where = f"after {self.delay:g} s of work" if self.delay else f"{moment} {self.place}"
        return f"{self.kind} {where}"


class Saboteur:
    """Answers a proxy's requests. It also notes each source read and each checkpoint written."""

    def __init__(self, minio: Minio, cluster: Cluster, faults: list[Fault]) -> None:
        self.minio, self.cluster, self.faults = minio, cluster, faults
        self.driver: subprocess.Popen[str] | None = None
        self.reads: list[tuple[str, float]] = []
        self.checkpoints: list[str] = []
        self._lock, self._outage, self._failing = threading.Lock(), threading.Thread(), False

    def __call__(self, request: Request) -> Reply | None:
        is_source = request.key.startswith("catalogs/")
        if is_source and any(fault.delay and not fault.struck for fault in self.faults):
            time.sleep(SLOW_REQUEST_SECONDS)
        with self._lock:
            fault = self._due(request)
            if fault:
                fault.struck = time.time()
                if fault.lands:
                    request.forward()
                self._strike(fault.kind, request)
        if fault and fault.kind == SILENCE:
            request.stay_silent()
        if fault and fault.kind not in (ERRORS, FULL_DISK):
            return None
        if self._failing:
            return (
                s3_error(503, "SlowDown") if request.creates_object else s3_error(500, "Internal")
            )
        reply = request.forward()
        if reply.status < 300 and is_source and request.command == "GET":
            self.reads.append((request.key, time.time()))
        if reply.status < 300 and request.creates_object and re.search(CHECKPOINT, request.key):
            self.checkpoints.append(hashlib.sha256(self.minio.get(request.key)).hexdigest())
        return reply

    def wait_for_repair(self) -> None:
        if self._outage.is_alive():
            self._outage.join()

    def _due(self, request: Request) -> Fault | None:
        if self._outage.is_alive() or not self.driver or self.driver.poll() is not None:
            return None
        for fault in (fault for fault in self.faults if not fault.struck):
            if fault.delay:
                if self.reads and time.time() - self.reads[0][1] > fault.delay:
                    return fault
                return None  # the others wait their turn
            if request.creates_object and re.search(fault.place, request.key):
                return fault
        return None

    def _strike(self, kind: str, request: Request) -> None:
        if kind == DRIVER and self.driver:
            self.driver.kill()
            self.driver.wait()
        elif kind == WORKER:
            _sender(request).kill()
        elif kind == NODE:
            self.cluster.kill_node_of(_sender(request))
            threading.Thread(target=self.cluster.add_node).start()  # as an autoscaler would
        elif kind == ERRORS:
            self._failing = True
            self._repair(OUTAGE_SECONDS, lambda: setattr(self, "_failing", False))
        elif kind == RESTART:
            self.minio.kill()
            self._repair(0, self.minio.start)
        elif kind == FULL_DISK:
            self._repair(OUTAGE_SECONDS, _fill_disk(self.minio.folder).unlink)

    def _repair(self, seconds: float, repair: Callable[[], object]) -> None:
        self._outage = threading.Timer(seconds, repair)
        self._outage.start()


def _sender(request: Request) -> psutil.Process:
    """The process behind a request, among those that this one has started."""
    for process in reversed(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if process.name().startswith("ray::") and any(
                link.laddr.port == request.client_address[1] for link in process.net_connections()
            ):
                return process
    raise LookupError(f"no Ray worker sent {request.key}")


def _fill_disk(folder: Path) -> Path:
    ballast = folder / "ballast"
    with ballast.open("wb") as file, suppress(OSError):
        while True:
            size = max(4096, shutil.disk_usage(folder).free // 2)
            os.posix_fallocate(file.fileno(), ballast.stat().st_size, size)
    return ballast
