"""A bucket's three clients. boto3 resolves the settings, and pyarrow and deltalake follow it."""

import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pyarrow import fs

from vnn_core.errors import StorageError, VnnError
from vnn_core.s3 import failures
from vnn_core.s3.failures import code, patiently

# Given no endpoint, each client finds these by itself, and puts the bucket in the host's name.
_AWS_ENDPOINT = re.compile(r"https://s3[\w.-]*\.amazonaws\.com")
_BOTO_CONFIG = Config(
    retries={"total_max_attempts": 1},  # see `patiently`
    connect_timeout=5,
    read_timeout=20,
    max_pool_connections=32,
)
_BAD_CREDENTIALS = "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"
_ARROW_FIRST_PAUSE = 0.025  # seconds; the AWS SDK's default strategy doubles it each time


class _Access(NamedTuple):
    key: str | None
    secret: str | None
    token: str | None
    region: str
    endpoint: str | None
    ca_bundle: str | None


class _Account:
    """What the environment, ~/.aws and an instance's role give, whatever the bucket."""

    def __init__(self) -> None:
        core = botocore.session.get_session()
        self._session = boto3.Session(  # botocore itself reads only AWS_DEFAULT_REGION
            botocore_session=core, region_name=os.environ.get("AWS_REGION") or None
        )
        self.region = self._session.region_name or "us-east-1"
        self.credentials = self._session.get_credentials()  # they refresh themselves
        self.ca_bundle = core.get_config_variable("ca_bundle") or os.getenv("REQUESTS_CA_BUNDLE")
        if self.ca_bundle and not os.path.exists(self.ca_bundle):
            raise VnnError(f"the CA bundle {self.ca_bundle} does not exist: check AWS_CA_BUNDLE")
        self._lock = threading.Lock()  # threads may share a client, but not a session
        self.client = cache(self._new_client)

    def _new_client(self, region: str) -> Any:
        config = _BOTO_CONFIG.merge(Config(signature_version=UNSIGNED))
        with self._lock:
            return self._session.client(
                "s3", region, config=_BOTO_CONFIG if self.credentials else config
            )


def boto_client(bucket: str) -> Any:
    return _account().client(_region(bucket))


def filesystem(bucket: str) -> fs.FileSystem:
    return _filesystem(bucket, _access(bucket))


def delta_options(bucket: str) -> dict[str, str]:
    access = _access(bucket)
    options = {
        "AWS_ACCESS_KEY_ID": access.key,
        "AWS_SECRET_ACCESS_KEY": access.secret,
        "AWS_SESSION_TOKEN": access.token,
        "AWS_REGION": access.region,
        "AWS_ENDPOINT_URL": access.endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_SKIP_SIGNATURE": None if access.key else "true",
        "certificate_path": access.ca_bundle,
        "retry_timeout": f"{failures.PATIENCE_SECONDS}s",
        "max_retries": "1000",  # so that the time alone decides
    }
    return {name: value for name, value in options.items() if value}


@contextmanager
def explained(path: str, action: str) -> Iterator[None]:
    """Turn boto3's errors into one that names the place and the cause."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        cause = reason(error) if isinstance(error, ClientError) else error
        raise StorageError(f"s3://{path}: cannot be {action}: {cause}") from error


def reason(error: ClientError) -> str:
    said = f"{error.response['Error'].get('Message') or 'S3 gives no reason'} ({code(error)})"
    if code(error) == "NoSuchBucket":
        return "the bucket does not exist"
    if code(error).startswith(_BAD_CREDENTIALS):
        return f"the AWS credentials are wrong or have expired: {said}"
    if code(error) == "AccessDenied" and not _account().credentials:
        return "it is not public, and no AWS credentials were found"
    return said


@cache
def _account() -> _Account:
    return _Account()


@cache
def _region(bucket: str) -> str:
    """A process's first request to a bucket, and so where a wrong endpoint or key is found out."""
    client = _account().client(_account().region)
    try:
        reply = patiently(lambda: client.head_bucket(Bucket=bucket), first_contact=True)
    except ClientError as error:
        if failures.status(error) >= 500:
            raise
        reply = error.response  # it names the region too, but has no body to give a reason in
        try:
            patiently(lambda: client.list_objects_v2(Bucket=bucket, MaxKeys=1))
        except ClientError as reason:
            if code(reason) != "AccessDenied":  # a role may have rights to some prefixes only
                raise
    return reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or _account().region


def _access(bucket: str) -> _Access:
    with explained(bucket, "reached"):
        account, meta = _account(), boto_client(bucket).meta
        keys = account.credentials and account.credentials.get_frozen_credentials()
    key, secret, token = keys[:3] if keys else (None,) * 3
    endpoint = None if _AWS_ENDPOINT.fullmatch(meta.endpoint_url) else meta.endpoint_url
    region = "us-east-1" if meta.region_name == "aws-global" else meta.region_name
    return _Access(key, secret, token, region, endpoint, account.ca_bundle)


class _BucketFileSystem(fs.S3FileSystem):
    bucket: str

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray Train pickles it. pyarrow would drop the retries, and send keys that will expire."""
        return filesystem, (self.bucket,)


@lru_cache(maxsize=32)
def _filesystem(bucket: str, access: _Access) -> fs.FileSystem:
    retries = math.ceil(math.log2(failures.PATIENCE_SECONDS / _ARROW_FIRST_PAUSE + 2))
    made = _BucketFileSystem(
        access_key=access.key,
        secret_key=access.secret,
        session_token=access.token,
        anonymous=access.key is None,
        region=access.region,
        endpoint_override=access.endpoint,
        tls_ca_file_path=access.ca_bundle,
        allow_delayed_open=True,  # a small file is one PUT, and no upload in parts
        # The standard strategy has a quota of retries, which a few threads use up in seconds.
        retry_strategy=fs.AwsDefaultS3RetryStrategy(retries),
    )
    made.bucket = bucket
    return made
