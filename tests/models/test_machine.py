"""A home that cannot be written, and macOS's two OpenMPs."""

import os
import subprocess
import sys

import pytest

from vnn_core.errors import VnnError
from vnn_core.models.config import EncoderConfig
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.hub import downloading


def python(script, **variables):
    command, env = [sys.executable, "-c", script], os.environ | variables
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.fixture
def locked_home(tmp_path, monkeypatch):
    """Below a file, where not even root can write."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "home"))
    for name in ("VNN_CACHE", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "file" / "home"


def test_an_encoder_names_the_variable(locked_home):
    with pytest.raises(VnnError, match="Set VNN_CACHE"):
        ViewEncoder(EncoderConfig())


def test_downloads_follow_the_variable(locked_home, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(locked_home / "hub"))
    monkeypatch.setattr(os, "environ", os.environ | {"VNN_CACHE": str(tmp_path)})
    with downloading("any") as folder:
        assert folder == tmp_path / "hub"


def test_kernels_name_the_variable_and_follow_it(locked_home, tmp_path, monkeypatch):
    # As where the package's own folder cannot be written either.
    monkeypatch.setenv(
        "NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator,UserWideCacheLocator"
    )
    assert "Set VNN_CACHE" in python("import vnn_core.meshes.mesh").stderr.splitlines()[-1]
    assert python("import vnn_core.meshes.mesh", VNN_CACHE=str(tmp_path)).returncode == 0
    assert list((tmp_path / "numba").iterdir())


def test_on_macos_torch_stays_out_of_a_process_that_searches(tmp_path):
    script = """
import sys, faiss, numpy
from vnn_core.models import apart
from vnn_core.models.config import EncoderConfig
from vnn_core.models.encoding import ViewEncoder

apart._must_part = True
config = EncoderConfig(name="test_resnet", size=32, pretrained=False)
views = numpy.zeros((1, 32, 32), "uint8")
exported, on_torch = (ViewEncoder(config, exact=exact)(views) for exact in (False, True))
assert exported.any() and numpy.allclose(exported, on_torch, atol=0.01)
assert "torch" not in sys.modules
"""
    done = python(script, VNN_CACHE=str(tmp_path))
    assert done.returncode == 0, done.stderr


def test_a_training_worker_loads_no_faiss():
    modules = "vnn.pipelines.training.worker, vnn_core.training.trainer, vnn_core.models.network"
    done = python(f"import sys, {modules}; assert 'faiss' not in sys.modules")
    assert done.returncode == 0, done.stderr
