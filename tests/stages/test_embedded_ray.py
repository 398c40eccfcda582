"""The Ray that a command starts for itself."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import psutil
import pytest

import vnn


def marked(mark):
    """Every process that inherited this test's mark, also if its parent has gone."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("VNN_TEST_MARK") == mark:
                found.append(process)
    return found


def start(arguments, mark, prefix=(), **settings):
    command = [*prefix, sys.executable, "-P", "-m", "vnn", *map(str, arguments)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "GLOO_"))}
    # Ray's workers overwrite their environment with a title unless told not to.
    environment |= {"VNN_TEST_MARK": mark, "SPT_NOENV": "1", "HF_HUB_OFFLINE": "1"}
    return subprocess.Popen(command, env=environment, start_new_session=True, **settings)


def assert_all_ended(mark):
    assert psutil.wait_procs(marked(mark), timeout=10)[1] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.usefixtures("trained_store")  # another Ray is running, and the encoder is cached
def test_a_whole_run_stays_on_loopback_among_a_users_own_packages(catalog, tmp_path):
    for name in ("pipelines", "jobs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise RuntimeError('the wrong package')")
    mark, log = uuid.uuid4().hex, tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-yy", "-e", "trace=connect,listen", "-o", log]
    arguments = ["run", catalog, "--store", "store", "--preset", "tiny", "--workers", 2]
    with start(arguments, mark, strace, cwd=tmp_path) as run:
        while run.poll() is None and not any(p.name() == "raylet" for p in marked(mark)):
            time.sleep(0.5)
        assert run.poll() is None, "it started no Ray of its own"
    assert run.returncode == 0
    assert_all_ended(mark)
    calls = log.read_text()
    # A UDP connect sends nothing: it is how a program asks for a route.
    reached = re.findall(r'connect\(\d+<TCP.*?"([\d.:a-f]+)"', calls)
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([\d.:a-f]+?)\]?:\d+\]", calls)
    assert reached
    assert len(listening) == len(re.findall(r"listen\(\d+<TCP", calls)) > 0
    addresses = {ipaddress.ip_address(a.removeprefix("::ffff:")) for a in reached + listening}
    assert [address for address in addresses if not address.is_loopback] == []


def test_ctrl_c_leaves_no_process_behind(catalog, tmp_path):
    mark = uuid.uuid4().hex
    arguments = ["run", catalog, "--store", tmp_path, "--preset", "tiny", "--up", "z"]
    with start(arguments, mark, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith(("encode", "up axis")))
        assert len(marked(mark)) > 3
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode != 0
    assert_all_ended(mark)
    status = vnn.status(str(tmp_path))
    assert (status.runs[-1]["outcome"], status.catalogs[0]["shapes"]) == ("interrupted", 64)
