import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vnn
from tests.service.servers import serving
from vnn_core.synthetic import make_shape, off_bytes

ORDINARY = Path(__file__).parents[1] / "data" / "ordinary"
HTML = "<img src=x onerror=alert(1)>"
HTML_ID = f'{HTML}/"><b>é & 椅子#1%.off'
TOKEN = "a-token-of-some-length"


def new_shape(label, seed=12345):
    return off_bytes(*make_shape(label, np.random.default_rng(seed)))


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """A catalog with markup in its names, a shape of two files, and a broken file."""
    path = tmp_path_factory.mktemp("archive") / "awkward.zip"
    with zipfile.ZipFile(path, "w") as files:
        files.writestr(HTML_ID, new_shape("chair", 1))
        files.writestr("chair/train/chair_0001.off", new_shape("chair", 2))
        files.writestr("lamp/lamp.off", new_shape("lamp"))
        files.writestr(f"chair/{HTML}.stl", "<html>Please sign in</html>")
        for name in ("gltf_external.gltf", "gltf_external.bin"):
            files.write(ORDINARY / "same" / name, f"chair/{name}")
    return path


@pytest.fixture(scope="session")
def store(trained_store, archive, tmp_path_factory):
    path = shutil.copytree(trained_store, tmp_path_factory.mktemp("served") / "store")
    vnn.embed(str(archive), str(path), up="z", labels="folders", multimodal=True)
    return path


@pytest.fixture(scope="session")
def server(store):
    with serving(store) as running:
        yield running


@pytest.fixture(scope="session")
def own_store(trained_store, tmp_path_factory):
    return shutil.copytree(trained_store, tmp_path_factory.mktemp("own") / "store")


@pytest.fixture(scope="session")
def strict_server(own_store):
    """With a token and tight limits. Tests may end its workers, and promote in its store."""
    flags = "--max-upload-mb", "5", "--upload-seconds", "4"
    with serving(own_store, *flags, VNN_TOKEN=TOKEN) as running:
        yield running
