"""How a server is set up. Importing this loads no web framework."""

from contextlib import suppress
from ipaddress import ip_address

from pydantic import SecretStr

from vnn_core.settings import Settings


class ServiceConfig(Settings):
    token: SecretStr | None = None  # with none, only requests for a loopback name are answered
    max_upload_bytes: int = 500_000_000
    upload_seconds: float = 120  # to read, draw and encode one upload
    workers: int = 2  # processes for uploads: one that is stuck leaves another
    poll_seconds: float = 2  # between looks for a new release


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
