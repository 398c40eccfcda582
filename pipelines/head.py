"""A Ray head on loopback that takes `ray job submit`: `python -m vnn.pipelines.head`."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from vnn.pipelines.cluster import LOOPBACK_ONLY
from vnn_core.errors import VnnError

START_SECONDS = 180


@contextmanager
def loopback_head(*options: str) -> Iterator[dict[str, str]]:
    """Run `ray start --head` with these options. Yields the environment that its clients need."""
    client = {
        "RAY_ADDRESS": f"127.0.0.1:{_free_port()}",
        "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{_free_port()}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        **LOOPBACK_ONLY,
    }
    gcs_port, api_port = (int(address.rpartition(":")[2]) for address in list(client.values())[:2])
    ports = f"--port={gcs_port}", f"--dashboard-port={api_port}"
    with loopback_node(client, "--head", *ports, *options) as head:
        _wait_for(api_port, head)
        yield client


@contextmanager
def loopback_node(client: dict[str, str], *options: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run `ray start` with these options, and end its processes, and no others, afterwards."""
    with tempfile.TemporaryDirectory(prefix="vnn") as home:
        # Without this file in its home, a head asks the cloud's metadata address.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        real_home = Path.home()
        environment = {
            "XDG_CACHE_HOME": str(real_home / ".cache"),
            "AWS_CONFIG_FILE": str(real_home / ".aws/config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(real_home / ".aws/credentials"),
            **os.environ,
            **client,
            "HOME": home,
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        }
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options]
        command += [f"--dashboard-agent-listen-port={_free_port()}"]
        command += [f"--temp-dir={home}"] if "--head" in options else []
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as node:
            try:
                yield node
            finally:
                _end(node)


def _end(node: subprocess.Popen[bytes]) -> None:
    if node.poll() is not None:
        return
    family = [psutil.Process(node.pid), *psutil.Process(node.pid).children(recursive=True)]
    node.terminate()
    for process in psutil.wait_procs(family, timeout=5)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _wait_for(port: int, head: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while head.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise VnnError("the Ray head did not start")


if __name__ == "__main__":
    with loopback_head(*sys.argv[1:]) as settings, suppress(KeyboardInterrupt):
        print("# Run this in another shell. Ctrl-C here stops the head.")
        print("export", *(f"{name}={value}" for name, value in settings.items()), flush=True)
        while True:
            time.sleep(3600)
