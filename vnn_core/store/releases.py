"""The releases, each of which says which model and index are in use."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from vnn_core.errors import VnnError
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files


@dataclass(frozen=True)
class Release:
    release: int
    created: datetime
    model: str
    recipe: str  # the partition of `views` that its shapes are in
    index: str  # the name of its manifest
    shapes: int
    versions: str


def releases(store: Store) -> list[Release]:
    """Oldest first."""
    return [Release(**row) for row in store.releases.read().sort_by("release").to_pylist()]


def current_release(store: Store) -> Release | None:
    return next(reversed(releases(store)), None)


def require_release(store: Store) -> Release:
    if release := current_release(store):
        return release
    raise VnnError(f"{store.root} has nothing to search yet: run `vnn run` or `vnn embed`")


def switch(store: Store, after: Release | None, **fields: Any) -> Release | None:
    """Make a new release current in one commit. Returns None if `after` no longer is."""
    release = Release(
        release=after.release + 1 if after else 1,
        created=datetime.now(UTC),
        versions=json.dumps(store.versions()),
        **fields,
    )

    def change(present: Files) -> Change:
        rows = store.releases.read_files(list(present)).to_pylist()
        if any(row["release"] >= release.release for row in rows):
            return [], []
        history = store.releases.to_arrow([*rows, asdict(release)])
        return store.releases.write_file(None, [history]), list(present)

    store.releases.commit(change)
    return release if release in releases(store) else None
