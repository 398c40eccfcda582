"""The code of a released commit, to run beside the present code."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
FORMAT_1 = "5b05482"


def unpack_release(folder: Path, commit: str = FORMAT_1) -> dict[str, str]:
    """Returns the environment in which `python -P` imports that commit's `vnn`."""
    packages = "vnn", "vnn_core", "pipelines", "jobs"
    archive = subprocess.check_output(["git", "archive", commit, *packages], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return os.environ | {"PYTHONPATH": str(folder)}
