"""A file or folder on local disk or S3. All storage access goes through here."""

from __future__ import annotations

import errno
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import fs

from vnn_core.errors import VnnError

S3_SCHEME = "s3://"
BROKEN_LINK = "broken link"
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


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
        if not text.strip():
            raise VnnError("a folder or S3 URI is needed, but the name is empty")
        if printable(text) != text:
            raise VnnError(f"{printable(text)}: the name is not valid UTF-8; rename it")
        if text.lower().startswith(S3_SCHEME):
            path = text[len(S3_SCHEME) :].rstrip("/")
            if not path.partition("/")[0]:
                raise VnnError(f"{text}: the bucket's name is missing")
            return cls(S3_SCHEME + path)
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

    def delete(self) -> bool:
        """Whether the file was still there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)
            return True
        return False

    def require_conditional_writes(self) -> None:
        """Check, on this existing file, what Delta Lake's commits on S3 rest on."""
        if not self.is_s3:
            return
        client, (bucket, _, key) = _s3_client(), self.path.partition("/")
        try:
            client.put_object(Bucket=bucket, Key=key, Body=self.read_bytes(), IfNoneMatch="*")
        except client.exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
                return
            if error.response["Error"].get("Code") != "NotImplemented":
                raise
        raise VnnError(
            f"{self.parent}: this S3 service ignores conditional writes (If-None-Match), so two "
            "jobs could overwrite each other's commits. Use a folder, or a service that has them"
        )

    def delete_folder(self) -> None:
        self.filesystem.delete_dir(self.path)

    def entry(self) -> FileEntry | None:
        """This file as `walk` of its folder would list it. None if it is no file."""
        if not self.is_s3:
            try:
                status = os.stat(self.path)
            except UnicodeEncodeError:
                raise VnnError(f"{self}: this locale cannot spell it: set PYTHONUTF8=1") from None
            except OSError as error:
                if error.errno in _NO_SUCH_FILE:
                    return None
                raise VnnError(f"{self}: cannot be read: {error.strerror}") from error
            return _local_entry(self.name, status) if stat.S_ISREG(status.st_mode) else None
        bucket, _, key = self.path.partition("/")
        with _s3_errors(self):  # unlike HEAD, a listing tells a missing bucket from a missing key
            page = _s3_client().list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
        found = [item for item in page.get("Contents", ()) if item["Key"] == key]
        return _s3_entry(self.name, found[0]) if found else None

    def walk(
        self,
        enter: Callable[[str], bool] = lambda path: True,
        on_skip: Callable[[str, str], None] = lambda path, reason: None,
    ) -> Iterator[FileEntry]:
        """Every file below this folder, or a VnnError if some cannot be listed.

        On disk, a sub-folder is opened only if `enter(path)`, and `on_skip(path, reason)` hears of
        what is no file. Names that are not UTF-8 come as `os.fsdecode` gives them: see `printable`.
        """
        return self._walk_s3() if self.is_s3 else _walk_folder(self.path, enter, on_skip)

    def _walk_s3(self) -> Iterator[FileEntry]:
        bucket, _, prefix = f"{self.path}/".partition("/")
        with _s3_errors(self):
            paginator = _s3_client().get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=bucket, Prefix=prefix):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield _s3_entry(item["Key"].removeprefix(prefix), item)


def printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 written as escapes."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _local_entry(path: str, status: os.stat_result) -> FileEntry:
    return FileEntry(path, status.st_size, f"{status.st_size}:{status.st_mtime_ns}")


def _s3_entry(path: str, item: dict[str, Any]) -> FileEntry:
    return FileEntry(path, item["Size"], f"{item['Size']}:{item['ETag'].strip(chr(34))}")


def _walk_folder(
    root: str, enter: Callable[[str], bool], on_skip: Callable[[str, str], None]
) -> Iterator[FileEntry]:
    """Links are followed, but a folder is listed once, under its own name if it has one here."""
    real_root = Path(os.path.realpath(root))
    seen = {real_root, *real_root.parents}
    folders, links = [("", real_root)], list[tuple[str, Path]]()
    while folders or links:
        prefix, real = (folders or links).pop()
        if prefix and real in seen:
            on_skip(prefix[:-1], "link to a folder that is already listed")
            continue
        seen.add(real)
        try:
            for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
                path = prefix + entry.name
                if entry.is_symlink() and not os.path.exists(entry.path):
                    on_skip(path, BROKEN_LINK)
                elif entry.is_file():
                    with suppress(FileNotFoundError):  # deleted a moment ago
                        yield _local_entry(path, entry.stat())
                elif not entry.is_dir():
                    on_skip(path, "not a regular file")
                elif enter(path):
                    if entry.is_symlink():
                        links.append((f"{path}/", Path(os.path.realpath(entry.path))))
                    else:
                        folders.append((f"{path}/", real / entry.name))
        except OSError as error:
            folder = printable(f"{root}/{prefix}".rstrip("/"))
            raise VnnError(f"{folder}: cannot be listed: {error.strerror}") from error


@contextmanager
def _s3_errors(location: Location) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        problem = error.response["Error"]
        missing = problem.get("Code") == "NoSuchBucket"
        cause = "the bucket does not exist" if missing else problem.get("Message") or error
        raise VnnError(f"{location}: cannot be listed: {cause}") from error
    except BotoCoreError as error:
        raise VnnError(f"{location}: cannot be listed: {error}") from error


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
