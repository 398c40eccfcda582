"""The models of a store: their rows in `models`, and their files."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from vnn_core.errors import Damaged, VnnError
from vnn_core.models.config import ModelSpec
from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.settings import fingerprint
from vnn_core.store.keys import Encoding, descriptors_partition
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files, Row


@dataclass(frozen=True)
class StoredModel:
    id: str
    digest: str  # of its files: a model that is trained again keeps its id, but not this
    recipe: Recipe
    model: Model

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.spec.render, self.spec.encoder)

    @property
    def descriptors(self) -> str:
        """The partition that holds what today's code makes of a shape with this model."""
        return descriptors_partition(self.id, self.digest, self.encoding)


def save_model(store: Store, model_id: str, model: Model, recipe: Recipe, **facts: Any) -> None:
    """Write the files, then the row that makes the model known. Of two writers, the first wins."""
    files = model.to_files()
    digest = files_digest(files)
    folder = f"{model_id}-{digest[:8]}"
    for name, data in files.items():
        (store.root / "weights" / folder / name).write_bytes(data)
    row = {"model": model_id, "created": datetime.now(UTC), "recipe": recipe.model_dump_json()}
    row |= facts | {"folder": folder, "digest": digest}

    def change(present: Files) -> Change:
        names = [name for name, part in present.items() if part == model_id]
        [old] = store.models.read_files(names).to_pylist() or [{}]
        if old.get("folder"):
            return [], []
        return store.models.write_file(model_id, [store.models.to_arrow([old | row])]), names

    store.models.commit(change)


def model_row(store: Store, model_id: str) -> Row | None:
    return next(iter(store.models.rows(model_id)), None)


def update_model(store: Store, model_id: str, **facts: Any) -> None:
    row = model_row(store, model_id) or {}
    if row | facts != row:
        store.models.replace(model_id, [row | facts])


def open_model(store: Store, model_id: str) -> StoredModel:
    row = model_row(store, model_id)
    if row is None:
        raise VnnError(f"{store.root} has no model {model_id}")
    if row["folder"] is None:
        raise VnnError(f"model {model_id} was deleted by `vnn vacuum`")
    files = model_files(store, row["folder"])
    if files_digest(files) != row["digest"]:
        raise Damaged(f"the files of model {model_id} are damaged: `vnn nightly` replaces it")
    recipe, model = Recipe.model_validate_json(row["recipe"]), Model.from_files(files)
    model.spec = model.spec.model_copy(update={"ranking": recipe.ranking})  # as it is asked today
    return StoredModel(model_id, row["digest"], recipe, model)


def load_model(store: Store, model_id: str) -> Model:
    return open_model(store, model_id).model


def model_files(store: Store, folder: str) -> dict[str, bytes]:
    files = {}
    for name in Model.FILES:
        with suppress(FileNotFoundError):  # few models have them all
            files[name] = (store.root / "weights" / folder / name).read_bytes()
    return files


def files_digest(files: Mapping[str, bytes]) -> str:
    return fingerprint({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})
