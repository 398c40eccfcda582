"""MinIO checks signatures and policies. A proxy before it adds what only AWS does."""

import pytest

from benchmarks.proxy import Proxy
from tests.s3 import server
from vnn_core.s3 import clients

NO_KEYS = dict.fromkeys(server.KEY_VARIABLES)
minio = server.minio


@pytest.fixture(scope="package")
def running_proxy(minio):
    with Proxy(minio.port) as running:
        yield running


@pytest.fixture
def proxy(running_proxy):
    honest = running_proxy.answer
    yield running_proxy
    running_proxy.answer = honest


def forget_clients():
    for cached in (clients._account, clients._region, clients._filesystem):
        cached.cache_clear()


@pytest.fixture
def restart(minio, proxy, monkeypatch, tmp_path):
    """Go on as a new process would, with these variables changed. None removes one."""

    def change(**variables):
        for name, value in variables.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))
        forget_clients()

    change(
        **minio.keys(),
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{proxy.port}",
        AWS_CONFIG_FILE=tmp_path / "aws-config",
        AWS_SHARED_CREDENTIALS_FILE=tmp_path / "aws-credentials",
    )
    yield change
    forget_clients()


@pytest.fixture
def bucket(minio, restart):
    return minio.new_bucket()
