"""What a search needs of an upload, kept in memory so that its results have an address."""

import pickle
import secrets
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cachetools import TTLCache

from vnn_core.errors import Refused
from vnn_core.search.arguments import NotFound
from vnn_core.search.examples import Example

LIFETIME = timedelta(hours=24)
MOST_BYTES = 256 << 20  # of them all; those that were used longest ago make room


@dataclass(frozen=True)
class Upload:
    name: str
    picture: bytes  # a PNG: a mesh's thumbnail, or the small copy of a photo that is searched
    example: Example | None = None
    space: str | None = None  # of the example's vector
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    expires: datetime = field(default_factory=lambda: datetime.now(UTC) + LIFETIME)


class Kept:
    def __init__(self, lifetime: timedelta = LIFETIME, most_bytes: int = MOST_BYTES) -> None:
        self._lock = threading.Lock()
        self._uploads: TTLCache[str, Upload] = TTLCache(
            most_bytes, lifetime.total_seconds(), getsizeof=lambda one: len(pickle.dumps(one))
        )

    def add(self, upload: Upload) -> None:
        with self._lock:
            try:
                self._uploads[upload.id] = upload
            except ValueError:
                raise Refused("too large to keep: search for it with `vnn search`") from None

    def get(self, upload_id: str) -> Upload:
        with self._lock:
            if upload := self._uploads.get(upload_id):
                return upload
        raise NotFound("this upload is no longer kept: choose the file again")

    def forget_old(self) -> None:
        with self._lock:
            self._uploads.expire()
