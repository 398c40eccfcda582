"""Ray nodes on loopback: a head that takes `ray job submit`, and its workers."""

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

from vnn.pipelines.runtime.cluster import LOOPBACK_ONLY, temp_root
from vnn.pipelines.runtime.ray_internals import RAY_COMMAND
from vnn_core.errors import VnnError

START_SECONDS = 180


@contextmanager
def loopback_head(*options: str, port: int | None = None) -> Iterator[dict[str, str]]:
    """Run `ray start --head` with these options. Yields the environment that its clients need."""
    gcs_port, api_port = port or free_port(), free_port()
    ports = [f"--port={gcs_port}", f"--dashboard-port={api_port}"]
    ports += [f"--ray-client-server-port={free_port()}"]
    with tempfile.TemporaryDirectory(prefix="vnn") as private:
        token = Path(private, "token")
        token.write_text(secrets.token_hex(32))
        client = {
            "RAY_ADDRESS": f"127.0.0.1:{gcs_port}",
            "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{api_port}",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(token),
            **LOOPBACK_ONLY,
        }
        with _ray_start(client, "--head", *ports, *options):
            yield client


@contextmanager
def loopback_node(client: dict[str, str], *options: str) -> Iterator[subprocess.Popen[bytes]]:
    """Add a worker node to a head, with `ray start` and these options."""
    with _ray_start(client, f"--address={client['RAY_ADDRESS']}", *options) as node:
        yield node


def kill_with_children(pid: int) -> None:
    """SIGKILL a process and all that it started. `ray stop` would kill by name, machine-wide."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(port: int, server: subprocess.Popen[bytes], name: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise VnnError(f"{name} did not start")


@contextmanager
def _ray_start(client: dict[str, str], *options: str) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory("", "vnn", temp_root(), ignore_cleanup_errors=True) as home:
        # Without this file in its home, a head asks the cloud's metadata address.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        real_home, agent_port = Path.home(), free_port()
        environment = {
            "XDG_CACHE_HOME": str(real_home / ".cache"),
            "AWS_CONFIG_FILE": str(real_home / ".aws/config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(real_home / ".aws/credentials"),
            **os.environ,
            **client,
            "HOME": home,
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        }
        command = [sys.executable, "-P", "-c", RAY_COMMAND, "start", "--block"]
        command += [f"--temp-dir={home}", f"--dashboard-agent-listen-port={agent_port}"]
        command += ["--min-worker-port=0", "--max-worker-port=0", *options]  # any free ports
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as node:
            try:
                wait_for_port(agent_port, node, "Ray")  # the agent, which runs jobs, starts last
                yield node
            finally:
                if node.poll() is None:
                    kill_with_children(node.pid)
