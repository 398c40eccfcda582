"""Which failed requests are worth repeating, and for how long."""

import logging
import random
import time
from collections.abc import Callable
from typing import TypeVar

from botocore import exceptions
from botocore.exceptions import ClientError

PATIENCE_SECONDS = 100  # of every client: S3 says SlowDown until it has scaled to a new load
QUIET_SECONDS = 5  # then the user hears of a wait, and a host that never answered is given up

_NO_REPLY = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
_BUSY = 429, 500, 502, 503, 504
# What pyarrow reports in the place of a SlowDown that it has mishandled.
_ARROW_MISHAPS = (
    "Failed to flush response stream",  # the error was longer than the range that was asked for
    "NO_SUCH_UPLOAD",  # a retry completed the upload, and it asked once more
)

T = TypeVar("T")


def patiently(request: Callable[[], T], first_contact: bool = False) -> T:
    """Repeat any request of boto3's, and what pyarrow's own retries get wrong.

    boto3's own retries have no deadline, and do not cover a reply's body.
    """
    started, announced = time.monotonic(), False
    while True:
        try:
            return request()
        except (ClientError, OSError, *_NO_REPLY) as error:
            waited = time.monotonic() - started
            first_contact &= isinstance(error, _NO_REPLY)
            limit = QUIET_SECONDS if first_contact else PATIENCE_SECONDS
            if waited > limit or not _may_pass(error):
                raise
            if waited > QUIET_SECONDS and not announced:
                announced = True
                message = "S3 is failing; trying for up to %g seconds: %s"
                logging.getLogger(__name__).warning(message, limit, error)
            time.sleep(random.uniform(0.05, 0.1 + waited / 4))


def status(error: ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def code(error: ClientError) -> str:
    return error.response["Error"].get("Code", "")


def _may_pass(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return status(error) in _BUSY or code(error) == "RequestTimeout"
    return isinstance(error, _NO_REPLY) or any(text in str(error) for text in _ARROW_MISHAPS)
