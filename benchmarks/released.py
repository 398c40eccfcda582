"""The code of a released commit, to run beside the present code."""

import compileall
import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
FORMAT_1 = "5b05482"
PACKAGES = "vnn", "vnn_core", "pipelines", "jobs"
SUBMIT = sys.executable, "-m", "ray.scripts.scripts", "job", "submit", "--"


def unpack_release(folder: Path, commit: str = FORMAT_1) -> dict[str, str]:
    """Returns the environment in which `python -P` imports that commit's `vnn`."""
    archive = subprocess.check_output(["git", "archive", commit, *PACKAGES], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return as_installed(folder)


def as_installed(folder: Path = CHECKOUT) -> dict[str, str]:
    """Compiles that code to bytecode, as pip would. Returns the environment that imports it."""
    for package in PACKAGES:
        compileall.compile_dir(folder / package, quiet=1)
    return os.environ | {"PYTHONPATH": str(folder)}


def run_vnn(environment: Mapping[str, str], *arguments: object, submit: bool = False) -> str:
    """Returns all that it prints. With `submit`, the environment names the Ray head."""
    command = [*SUBMIT * submit, sys.executable, "-P", "-m", "vnn", *map(str, arguments)]
    folder = environment["PYTHONPATH"]  # Ray's workers import from the driver's folder
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout + done.stderr
