"""MinIO on loopback. A folder of tests whose conftest.py names `minio` has its own."""

import json
import shutil
import uuid

import pytest

from benchmarks.testbed import Minio
from vnn_core.location import Location

KEY_VARIABLES = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"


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
