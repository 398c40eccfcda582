"""Real parts on loopback, for harnesses and tests: MinIO, and a Ray head with worker nodes."""

import json
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import boto3
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from botocore.exceptions import ClientError
from deltalake import DeltaTable
from deltalake.exceptions import TableNotFoundError

from vnn.pipelines.runtime.nodes import (
    free_port,
    kill_with_children,
    loopback_head,
    loopback_node,
    wait_for_port,
)
from vnn_core.synthetic import CLASSES, make_shape, off_bytes

CHECKOUT = Path(__file__).parents[1]
BUCKET = "example-vnn"  # as in infra/bucket-policy.json
REGION = "us-east-1"
SMALL_OBJECT_STORE = f"--object-store-memory={256 << 20}"
RAY_SETTINGS = {
    "RAY_health_check_period_ms": "500",  # a dead node is noticed sooner
    "RAY_num_workers_soft_limit": "3",  # two jobs on one CPU do not end each other's idle workers
}


def shape_id(number: int) -> str:
    return f"group{number % 3}/{'train' if number % 4 else 'test'}/{number:04}.off"


class Minio:
    """A MinIO server with one bucket. Its tables are read here with deltalake, not with vnn."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self._key, self._secret = "owner", secrets.token_hex(16)
        self.s3 = self._client("s3")

    def __enter__(self) -> "Minio":
        self.start()
        with suppress(self.s3.exceptions.BucketAlreadyOwnedByYou):  # in a folder that was kept
            self.s3.create_bucket(Bucket=BUCKET)
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def job_environment(self, proxy_port: int | None = None) -> dict[str, str]:
        """Temporary credentials that allow what infra/bucket-policy.json allows, and no more."""
        policy = json.loads((CHECKOUT / "infra/bucket-policy.json").read_text())
        policy["Statement"] = [
            {name: statement[name] for name in ("Effect", "Action", "Resource")}
            for statement in policy["Statement"]
            if statement["Effect"] == "Allow"
        ]
        granted = self._client("sts").assume_role(
            RoleArn="arn:minio:iam:::role/vnn",
            RoleSessionName="vnn",
            Policy=json.dumps(policy),
            DurationSeconds=12 * 3600,
        )["Credentials"]
        endpoint = f"http://127.0.0.1:{proxy_port or self.port}"
        return {
            "AWS_ACCESS_KEY_ID": granted["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": granted["SecretAccessKey"],
            "AWS_SESSION_TOKEN": granted["SessionToken"],
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def put(self, key: str, data: bytes) -> None:
        self.s3.put_object(Bucket=BUCKET, Key=key, Body=data)

    def put_shapes(self, prefix: str, numbers: Iterable[int]) -> None:
        """Numbered shapes in ModelNet's layout. A label covers two kinds."""
        for number in numbers:
            mesh = make_shape(CLASSES[number % 6], np.random.default_rng(number))
            self.put(f"{prefix}/{shape_id(number)}", off_bytes(*mesh))

    def get(self, key: str) -> bytes:
        return bytes(self.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read())

    def objects(self, prefix: str) -> dict[str, dict[str, Any]]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return {item["Key"]: item for page in pages for item in page.get("Contents", ())}

    def committed_files(self, table: str) -> list[str]:
        options = {
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ALLOW_HTTP": "true",
        }
        try:
            uris = DeltaTable(f"s3://{BUCKET}/{table}", storage_options=options).file_uris()
        except TableNotFoundError:
            return []
        return [uri.removeprefix(f"s3://{BUCKET}/") for uri in uris]

    def file_rows(self, key: str, *columns: str) -> list[dict[str, Any]]:
        return pq.ParquetFile(pa.BufferReader(self.get(key))).read(columns or None).to_pylist()

    def rows(self, table: str, *columns: str) -> list[dict[str, Any]]:
        return [row for key in self.committed_files(table) for row in self.file_rows(key, *columns)]

    def _client(self, service: str) -> Any:
        session = boto3.Session(self._key, self._secret, region_name=REGION)
        return session.client(service, endpoint_url=self.endpoint)

    def start(self) -> None:
        command = ["minio", "server", "--quiet", f"--address=127.0.0.1:{self.port}"]
        command += [f"--certs-dir={self.folder / 'certs'}", str(self.folder / "data")]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self._key,
            "MINIO_ROOT_PASSWORD": self._secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "1",  # keeps it from setting aside gigabytes of memory
        }
        quiet = subprocess.DEVNULL
        self._server = subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet)
        wait_for_port(self.port, self._server, "MinIO")
        while self._is_starting():
            time.sleep(0.2)

    def _is_starting(self) -> bool:
        try:
            self.s3.list_buckets()
        except ClientError as error:
            if error.response["Error"]["Code"] != "XMinioServerNotInitialized":
                raise
            return True
        return False

    def kill(self) -> None:
        self._server.kill()
        self._server.wait()


class Cluster:
    """A head that runs no task, and worker nodes of one CPU, each with a temporary folder."""

    def __init__(self, stack: ExitStack, environment: dict[str, str]) -> None:
        self._stack, self.nodes = stack, list[subprocess.Popen[bytes]]()
        self._numbers = count()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vnn")))
        with patch.dict(os.environ, environment | RAY_SETTINGS):
            head = stack.enter_context(loopback_head("--num-cpus=0", *self._options("head")))
        self._client = environment | RAY_SETTINGS | head
        self.environment = os.environ | self._client

    def add_node(self) -> None:
        options = "--num-cpus=1", *self._options(str(next(self._numbers)))
        self.nodes.append(self._stack.enter_context(loopback_node(self._client, *options)))

    def kill_node_of(self, worker: psutil.Process) -> None:
        ancestors = {parent.pid for parent in worker.parents()}
        [node] = [node for node in self.nodes if node.pid in ancestors]
        kill_with_children(node.pid)

    def _options(self, name: str) -> list[str]:
        return [f"--temp-dir={self.folder / name}", SMALL_OBJECT_STORE]


@contextmanager
def two_node_cluster(environment: dict[str, str]) -> Iterator[Cluster]:
    """Every process of the cluster, a submitted job too, gets these environment variables."""
    with ExitStack() as stack:
        cluster = Cluster(stack, environment)
        cluster.add_node()
        cluster.add_node()
        yield cluster
