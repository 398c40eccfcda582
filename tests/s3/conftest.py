"""MinIO checks signatures and policies. A proxy before it adds what only AWS does."""

import json
import shutil
import uuid

import pytest

from benchmarks.proxy import Proxy
from benchmarks.testbed import Minio
from vnn_core.location import Location
from vnn_core.s3 import clients

KEY_VARIABLES = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
NO_KEYS = dict.fromkeys(KEY_VARIABLES)


class Server(Minio):
    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex}"
        self.s3.create_bucket(Bucket=name)
        return Location.parse(f"s3://{name}")

    def keys(self, forbidden=None):
        """Temporary credentials that allow everything but reading the keys that match."""
        rules = [{"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]}]
        if forbidden:
            objects = [f"arn:aws:s3:::*/{forbidden}"]
            rules += [{"Effect": "Deny", "Action": ["s3:GetObject"], "Resource": objects}]
        granted = self._client("sts").assume_role(
            RoleArn="arn:minio:iam:::role/vnn",
            RoleSessionName="vnn",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": rules}),
        )["Credentials"]
        values = granted["AccessKeyId"], granted["SecretAccessKey"], granted["SessionToken"]
        return dict(zip(KEY_VARIABLES, values, strict=True))


@pytest.fixture(scope="package")
def minio(tmp_path_factory):
    if not shutil.which("minio"):
        pytest.skip("minio is not on PATH")
    with Server(tmp_path_factory.mktemp("minio")) as server:
        yield server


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
