"""The Ray that a command starts for itself."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import platformdirs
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


def start(arguments, mark, variables=(), **settings):
    command = [sys.executable, "-P", "-m", "vnn", *map(str, arguments)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "GLOO_"))}
    # Ray's workers overwrite their environment with a title unless told not to.
    environment |= {"VNN_TEST_MARK": mark, "SPT_NOENV": "1", "HF_HUB_OFFLINE": "1"} | dict(
        variables
    )
    # Tests that a shell started in the background would hand down an ignored Ctrl-C.
    settings["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, env=environment, start_new_session=True, **settings)


def assert_all_ended(mark):
    assert psutil.wait_procs(marked(mark), timeout=10)[1] == []


@pytest.mark.usefixtures("trained_store")  # another Ray is running, and the encoder is cached
def test_a_whole_run_stays_on_loopback_and_keeps_quiet_in_awkward_surroundings(catalog, tmp_path):
    for name in ("pipelines", "jobs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise RuntimeError('the wrong package')")
    mark, commands, addresses = uuid.uuid4().hex, set(), set()
    arguments = ["run", catalog, "--store", "store", "--preset", "tiny", "--workers", 2]
    temporary, home, log = tmp_path / ("tëmp 临时" * 10), tmp_path / "home", tmp_path / "log"
    temporary.mkdir()
    home.mkdir()
    variables = {"TMPDIR": str(temporary), "HOME": str(home)}
    variables["XDG_CACHE_HOME"] = str(platformdirs.user_cache_path())
    variables["RAY_ADDRESS"] = "local"  # so that even so little work goes to actors and tasks
    with log.open("w") as out, start(arguments, mark, variables, cwd=tmp_path, stderr=out) as run:
        while run.poll() is None:
            time.sleep(1)
            processes = marked(mark)
            with suppress(psutil.Error):
                commands |= {" ".join(process.cmdline()) for process in processes}
            pids = {process.pid for process in processes}
            sockets = [socket for socket in psutil.net_connections("tcp") if socket.pid in pids]
            addresses |= {end.ip for s in sockets for end in (s.laddr, s.raddr) if end}
    assert run.returncode == 0, log.read_text()
    assert not re.search(r"\w\.cc:\d", log.read_text()), "Ray's native log reached the user"
    assert not (home / ".ray").exists()
    assert_all_ended(mark)
    assert any("gcs_server" in command for command in commands), "it started no Ray of its own"
    assert any("MapWorker" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands), "that asks for metadata"
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("variables", [{"RAY_ADDRESS": "local"}, {}])
def test_ctrl_c_leaves_no_process_behind(catalog, tmp_path, variables):
    mark = uuid.uuid4().hex
    arguments = ["run", catalog, "--store", tmp_path, "--preset", "tiny", "--up", "z"]
    with start(arguments, mark, variables, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith(("encode", "up axis")))
        assert len(marked(mark)) > (3 if variables else 1)
        has_own_ray = "gcs_server" in [process.name() for process in marked(mark)]
        assert has_own_ray == bool(variables), "so little work starts Ray only if that is asked for"
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode != 0
    assert_all_ended(mark)
    status = vnn.status(str(tmp_path))
    assert (status.runs[-1]["outcome"], status.catalogs[0]["shapes"]) == ("interrupted", 64)


def test_the_workers_of_a_small_job_end_when_it_is_killed(catalog, tmp_path):
    mark = uuid.uuid4().hex
    arguments = ["run", catalog, "--store", tmp_path, "--preset", "tiny", "--up", "z"]
    with start(arguments, mark, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("up axis"))
        assert len(marked(mark)) > 1
        run.kill()
    assert_all_ended(mark)
