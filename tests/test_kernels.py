import os
import subprocess
import sys
from pathlib import Path

import vnn_core

KERNEL = """
from vnn_core.kernels import kernel
from vnn_core.trial import stepped

@kernel
def after(number):
    return stepped(number)
"""
HELPER = """
from vnn_core.kernels import inlined

@inlined
def stepped(number):
    return number + {}
"""
CALL = """
import sys, vnn_core
vnn_core.__path__.append(".")
from job import after
print(after(1), "compiled" if after.stats.cache_misses else "loaded", "scipy.linalg" in sys.modules)
"""


def test_one_process_compiles_a_kernel_and_again_when_what_it_calls_changes(tmp_path):
    (tmp_path / "job.py").write_text(KERNEL)
    root = str(Path(vnn_core.__file__).parents[1])
    env = os.environ | {"PYTHONPATH": root, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def answers(step, processes):
        (tmp_path / "trial.py").write_text(HELPER.format(step))
        options = {"cwd": tmp_path, "env": env, "stdout": subprocess.PIPE, "text": True}
        calls = [
            subprocess.Popen([sys.executable, "-c", CALL], **options) for _ in range(processes)
        ]
        return sorted(call.communicate()[0].split() for call in calls)

    first, second = answers(1, processes=2)
    assert first[:2] == ["2", "compiled"]
    assert second == ["2", "loaded", "False"]
    assert answers(10, processes=1)[0][:2] == ["11", "compiled"]
