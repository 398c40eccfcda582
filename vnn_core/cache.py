"""This machine's cache of what is slow to make. A damaged file in it is made again."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock
from platformdirs import user_cache_path

from vnn_core.errors import VnnError

SEAL_SIZE = 32


def sealed(data: bytes) -> bytes:
    """The data behind its SHA-256 digest."""
    return hashlib.sha256(data).digest() + data


def unsealed(file: IO[bytes]) -> bytes | None:
    """The data of a sealed file, or None if it is damaged."""
    seal, data = file.read(SEAL_SIZE), file.read()
    return data if hashlib.sha256(data).digest() == seal else None


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """The file kept under `name`. Of several processes that miss it, one makes it."""
    path = _root() / name
    if (data := _read(path)) is not None:
        return data
    with FileLock(cache_folder(os.path.dirname(name)) / f"{path.name}.lock"):
        if (data := _read(path)) is None:
            data, partial = make(), path.with_name(f"{path.name}.partial")
            try:
                partial.write_bytes(sealed(data))
                partial.replace(path)
            except OSError as error:
                partial.unlink(missing_ok=True)
                raise _unusable(error) from error
    return data


def is_cached(name: str) -> bool:
    return os.path.isfile(_root() / name)


def cache_folder(name: str) -> Path:
    """A folder of the cache that can be written."""
    if error := write_error(_root() / name):
        raise _unusable(error) from error
    return _root() / name


def write_error(folder: Path) -> OSError | None:
    """Make the folder, and try to write in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error
    return None


def _root() -> Path:
    return Path(os.environ.get("VNN_CACHE") or user_cache_path("vnn")).expanduser()


def _read(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        return unsealed(file)
    return None


def _unusable(error: OSError) -> VnnError:
    return VnnError(
        f"cannot write to the cache {_root()}: {error.strerror}. "
        "Set VNN_CACHE to a folder that can be written"
    )
