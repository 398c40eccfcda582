"""Models, and the releases that say which model and index are in use."""

import json
import uuid
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP
from vnn_core.models.model import Model
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.presets import Recipe
from vnn_core.rendering.recipe import PICTURES
from vnn_core.store.keys import Encoding, photo_encodings, views_partition
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files, Row


@dataclass(frozen=True)
class Release:
    release: int
    created: datetime
    model: str
    recipe: str  # the partition of `views` that its shapes are in
    index: str
    shapes: int
    versions: str


def save_model(store: Store, model_id: str, model: Model, recipe: Recipe, **facts: Any) -> None:
    """Write the files, then the row that makes the model known. Of two writers, the first wins."""
    folder = f"{model_id}-{uuid.uuid4().hex[:8]}"
    for name, data in model.to_files().items():
        (store.root / "weights" / folder / name).write_bytes(data)
    row = {"model": model_id, "created": datetime.now(UTC), "recipe": recipe.model_dump_json()}
    rows = store.models.to_arrow([row | facts | {"folder": folder}])
    files = store.models.write_file(model_id, [rows])
    store.models.commit(lambda present: ([] if model_id in present.values() else files, []))


def model_row(store: Store, model_id: str) -> Row | None:
    return next(iter(store.models.rows(model_id)), None)


def load_model(store: Store, model_id: str) -> Model:
    row = model_row(store, model_id)
    if row is None:
        raise VnnError(f"{store.root} has no model {model_id}")
    if row["folder"] is None:
        raise VnnError(f"model {model_id} was deleted by `vnn vacuum`")
    folder = store.root / "weights" / row["folder"]
    return Model.from_files(
        {file.path: (folder / file.path).read_bytes() for file in folder.walk()}
    )


def releases(store: Store) -> list[Release]:
    """Oldest first."""
    return [Release(**row) for row in store.releases.read().sort_by("release").to_pylist()]


def current_release(store: Store) -> Release | None:
    return next(reversed(releases(store)), None)


def require_release(store: Store) -> Release:
    if release := current_release(store):
        return release
    raise VnnError(f"{store.root} has nothing to search yet: run `vnn run` or `vnn embed`")


def dependencies(store: Store, release: Release) -> dict[str, set[str]]:
    """The partitions of each table that a release needs, to search and to be brought up to date."""
    row = model_row(store, release.model)
    needed = {"models": {release.model}, "descriptors": {release.model}, "views": {release.recipe}}
    if row and row["folder"]:
        spec = load_model(store, release.model).spec
        encodings = [Encoding(spec.render, spec.encoder), Encoding(spec.render, SIGLIP)]
        encodings += photo_encodings(spec, photo_config(store, release.model))
        needed["views"].add(views_partition(PICTURES))
        needed["features"] = {encoding.partition for encoding in encodings}
    return needed


def photo_config(store: Store, model_id: str) -> PhotoConfig:
    """How the recipe of a stored model matches photos."""
    row = model_row(store, model_id)
    return PhotoConfig.model_validate(json.loads(row["recipe"]).get("photos", {}) if row else {})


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
