"""Listing, reading and writing: mostly by boto3, as pyarrow hides ETags and an error's code."""

import errno
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa
from botocore.exceptions import ClientError

from vnn_core.errors import Forbidden, StorageError, Unavailable
from vnn_core.s3.clients import boto_client, explained, filesystem, reason
from vnn_core.s3.failures import code, patiently, status

Item = dict[str, Any]  # of a listing

_NO_SUCH_OBJECT = "NoSuchKey", "KeyTooLongError", "InvalidURI", "XMinioInvalid"


def find(path: str) -> Item | None:
    """Unlike HEAD, a listing tells a missing bucket from a missing key."""
    bucket, _, key = path.partition("/")
    with explained(path, "listed"):
        items = _page(bucket, Prefix=key, MaxKeys=1).get("Contents", ())
    return next((item for item in items if item["Key"] == key), None)


def below(path: str, **position: str) -> Iterator[tuple[str, Item]]:
    """Every object under a prefix, with the rest of its key."""
    bucket, _, prefix = f"{path}/".partition("/")
    while True:
        with explained(path, "listed"):
            page = _page(bucket, Prefix=prefix, **position)
        yield from ((item["Key"].removeprefix(prefix), item) for item in page.get("Contents", ()))
        if not page.get("IsTruncated"):
            return
        position = {"ContinuationToken": page["NextContinuationToken"]}


def read(path: str, **query: str) -> bytes:
    """Of an object that the work cannot do without."""
    try:
        return download(path, lambda size: None, **query)
    except Unavailable as cause:
        raise StorageError(f"s3://{path}: {cause}") from None


def download(path: str, check_size: Callable[[int], None], **query: str) -> bytes:
    """In one request. Unavailable if the fault may be this object's alone."""
    bucket, _, key = path.partition("/")

    def request() -> bytes:
        reply = client.get_object(Bucket=bucket, Key=key, **query)
        with closing(reply["Body"]) as body:
            check_size(reply["ContentLength"])
            return body.read()

    with explained(path, "read"):
        client = boto_client(bucket)
        try:
            return patiently(request)
        except ClientError as error:
            raise _fault_of_the_object(path, error) or error from None


def write(path: str, data: bytes | pa.Buffer) -> None:
    def upload() -> None:
        with filesystem(path.partition("/")[0]).open_output_stream(path, compression=None) as file:
            file.write(data)

    patiently(upload)


def create(path: str, data: bytes) -> bool:
    """Whether the object was written: not if it exists."""
    bucket, _, key = path.partition("/")
    with explained(path, "written"):
        client = boto_client(bucket)
        try:
            patiently(lambda: client.put_object(Bucket=bucket, Key=key, Body=data, IfNoneMatch="*"))
        except ClientError as error:
            if status(error) not in (409, 412):
                raise
            return status(error) == 409 and create(path, data)  # 409: a race not yet decided
    return True


def honours_conditional_writes(path: str, content: bytes) -> bool:
    """Try to create an object that exists, with the content that it has."""
    bucket, _, key = path.partition("/")
    with explained(path, "written"):
        client = boto_client(bucket)
        try:
            patiently(
                lambda: client.put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
            )
        except ClientError as error:
            if status(error) in (409, 412):
                return True
            if code(error) != "NotImplemented":
                raise
    return False


def _page(bucket: str, **query: object) -> dict[str, Any]:
    client = boto_client(bucket)
    return patiently(lambda: client.list_objects_v2(Bucket=bucket, **query))


def _fault_of_the_object(path: str, error: ClientError) -> Exception | None:
    if code(error).startswith(_NO_SUCH_OBJECT):
        return FileNotFoundError(errno.ENOENT, "No such object", f"s3://{path}")
    if code(error) == "InvalidObjectState":  # Glacier, or an archive tier of Intelligent-Tiering
        tier = error.response.get("AccessTier") or error.response.get("StorageClass")
        return Unavailable(f"the object is archived{f' ({tier})' if tier else ''}: restore it")
    if code(error) == "AccessDenied" or code(error).startswith("KMS."):
        return Forbidden(f"no permission to read the file: {reason(error)}")
    return None
