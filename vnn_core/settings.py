"""The base of all typed config, and the digests that work is keyed on."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """Immutable config that rejects unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def optional(default: Any, **limits: Any) -> Any:
    """A field that is left out of files and fingerprints while it has its default."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


_to_json = json.JSONEncoder(sort_keys=True, default=lambda s: s.model_dump(mode="json")).encode


def fingerprint(*parts: object) -> str:
    """A short stable digest of settings and JSON values."""
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()[:16]
