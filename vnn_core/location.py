"""A file or folder on local disk or S3. All storage access goes through here."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import fs

from vnn_core.errors import VnnError

S3_SCHEME = "s3://"


class FileEntry(NamedTuple):
    path: str  # relative to the folder that was walked, with forward slashes
    size: int
    stamp: str  # changes when the content may have: size with mtime or ETag


@dataclass(frozen=True)
class Location:
    uri: str

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Location:
        text = os.fspath(text)
        if text.startswith(S3_SCHEME):
            return cls(text.rstrip("/"))
        if "://" in text:
            raise VnnError(f"{text}: only folders and {S3_SCHEME} URIs are supported")
        return cls(Path(os.path.abspath(os.path.expanduser(text))).as_posix())

    def __truediv__(self, child: str) -> Location:
        return Location(f"{self.uri.rstrip('/')}/{child}")

    def __str__(self) -> str:
        return self.uri

    @property
    def is_s3(self) -> bool:
        return self.uri.startswith(S3_SCHEME)

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.uri.rpartition("/")[0] or "/")

    @property
    def path(self) -> str:
        """This location as `filesystem` names it."""
        return self.uri.removeprefix(S3_SCHEME)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _s3_filesystem(_s3_access()) if self.is_s3 else fs.LocalFileSystem()

    @property
    def delta_options(self) -> dict[str, str]:
        """The same credentials and endpoint, as `deltalake` takes them."""
        if not self.is_s3:
            return {}
        access = _s3_access()
        options = {
            "AWS_ACCESS_KEY_ID": access.key,
            "AWS_SECRET_ACCESS_KEY": access.secret,
            "AWS_SESSION_TOKEN": access.token,
            "AWS_REGION": access.region,
            "AWS_ENDPOINT_URL": access.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_SKIP_SIGNATURE": None if access.key else "true",
        }
        return {name: value for name, value in options.items() if value}

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).is_file)

    def open(self) -> pa.NativeFile:
        """Open for random access."""
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        """Write so that a reader sees all of the file or none of it."""
        if self.is_s3:
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(data)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def delete_folder(self) -> None:
        self.filesystem.delete_dir(self.path)

    def walk(self) -> Iterator[FileEntry]:
        """Every file below this folder."""
        return self._walk_s3() if self.is_s3 else _walk_folder(self.path, "", frozenset())

    def _walk_s3(self) -> Iterator[FileEntry]:
        bucket, _, prefix = f"{self.path}/".partition("/")
        pages = _s3_client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        for page in pages:
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    stamp = f"{item['Size']}:{item['ETag'].strip(chr(34))}"
                    yield FileEntry(item["Key"].removeprefix(prefix), item["Size"], stamp)


def _walk_folder(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[FileEntry]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link loop
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk_folder(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        elif entry.is_file():
            stat = entry.stat()
            yield FileEntry(prefix + entry.name, stat.st_size, f"{stat.st_size}:{stat.st_mtime_ns}")


class _S3Access(NamedTuple):
    key: str | None
    secret: str | None
    token: str | None
    region: str
    endpoint: str | None


@cache
def _s3_session() -> Any:
    import boto3

    return boto3.Session()


@cache
def _s3_client() -> Any:
    return _s3_session().client("s3")


def _s3_access() -> _S3Access:
    """What boto3 resolves now, so that pyarrow and deltalake follow its settings and refreshes."""
    credentials = _s3_session().get_credentials()
    key, secret, token = credentials.get_frozen_credentials()[:3] if credentials else (None,) * 3
    meta = _s3_client().meta
    endpoint = None if meta.endpoint_url.endswith(".amazonaws.com") else meta.endpoint_url
    region = "us-east-1" if meta.region_name == "aws-global" else meta.region_name
    return _S3Access(key, secret, token, region, endpoint)


@lru_cache(maxsize=1)
def _s3_filesystem(access: _S3Access) -> fs.FileSystem:
    return fs.S3FileSystem(
        access_key=access.key,
        secret_key=access.secret,
        session_token=access.token,
        anonymous=access.key is None,
        region=access.region,
        endpoint_override=access.endpoint,
    )
