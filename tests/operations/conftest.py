from contextlib import chdir

import pytest

from benchmarks.proxy import Proxy
from benchmarks.testbed import BUCKET, CHECKOUT, two_node_cluster
from tests.s3 import server

minio = server.minio
SETTINGS = {
    "VNN_SOURCE": f"s3://{BUCKET}/catalogs/plain",
    "VNN_STORE": f"s3://{BUCKET}/store/plain",
    "VNN_PRESET": "tiny",
}


@pytest.fixture(scope="package")
def proxy(minio):
    with Proxy(minio.port) as running:
        yield running


@pytest.fixture(scope="package")
def nodes(minio, proxy):
    """A head started in the checkout and two nodes, with the bucket policy's rights alone."""
    with chdir(CHECKOUT), two_node_cluster(minio.job_environment(proxy.port) | SETTINGS) as cluster:
        yield cluster
