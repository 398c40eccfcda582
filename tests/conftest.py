import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from tests.photos.fixtures import multimodal_store  # noqa: F401
from vnn_core.location import Location


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


# Two processes share the tests. One makes the stores that many tests use, and the other has these.
WITHOUT_STORES = {
    *("catalogs", "gate", "geometry", "gpu", "meshes", "metrics", "operations", "poses"),
    *("duplicates", "lifetime", "rendering", "retrieval", "s3", "training"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        apart = item.path.parent.name in WITHOUT_STORES and "trained_store" not in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("apart" if apart else "stores"))


S3_PORT = free_port()
# Set before any client or Ray worker exists, so none can reach another S3 or a metadata address.
for name in [name for name in os.environ if name.startswith(("AWS_", "VNN_STORE", "RAY_ADDRESS"))]:
    del os.environ[name]
os.environ.update(
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{S3_PORT}",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    OMP_WAIT_POLICY="PASSIVE",  # threads that spin are many times slower on shared cores
)


@pytest.fixture
def tmp_path(tmp_path):
    """A store's encoders take up to 500 MB, and many tests copy a store."""
    yield tmp_path
    for folder in list(tmp_path.rglob("encoders")):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def s3():
    """A boto3 client of moto's server on loopback."""
    import boto3

    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(S3_PORT)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(S3_PORT)
            yield boto3.client("s3")
        finally:
            server.terminate()


@pytest.fixture
def bucket(s3):
    name = f"test-{uuid.uuid4().hex}"
    s3.create_bucket(Bucket=name)
    return Location.parse(f"s3://{name}")


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    """An empty place to write, once on disk and once on S3."""
    if request.param == "s3":
        return request.getfixturevalue("bucket") / "data"
    return Location.parse(tmp_path / "data")


@pytest.fixture(scope="session")
def real_data():
    """The folder that VNN_TEST_DATA names: modelnet10, psb-train, photos and the like."""
    if not os.environ.get("VNN_TEST_DATA"):
        pytest.skip("VNN_TEST_DATA is not set")
    return Path(os.environ["VNN_TEST_DATA"])


@pytest.fixture(scope="session")
def cluster():
    """One embedded Ray for every stage that a test calls in this process."""
    from vnn.pipelines.runtime.cluster import connect, ray_scope

    with ray_scope():
        connect()
        yield


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    """A small labelled catalog of generated shapes. Copy it before changing it."""
    from vnn_core.synthetic import CLASSES, write_catalog

    folder = tmp_path_factory.mktemp("catalog") / "shapes"
    write_catalog(Location.parse(folder), per_class=16, classes=CLASSES[:4])
    return folder


@pytest.fixture(scope="session")
def trained_store(cluster, catalog, tmp_path_factory):
    """A store of `catalog`, named "shapes", with a tiny trained model. Copy it to change it."""
    from tests.stages.helpers import run_with_training

    store = tmp_path_factory.mktemp("trained") / "store"
    run_with_training(str(catalog), str(store), up="z", preset="tiny")
    return store
