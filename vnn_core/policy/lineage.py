"""Which stored model stands for a recipe and a catalog, and which one a rollback returns to."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.errors import Damaged
from vnn_core.models.presets import Recipe
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.columns import Column
from vnn_core.store.examples import Examples, examples_of
from vnn_core.store.keys import features_partition
from vnn_core.store.registry import StoredModel, model_row, open_model, update_model
from vnn_core.store.releases import current_release, releases
from vnn_core.store.samples import drift, sample_of
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store
from vnn_core.store.table import Row

# A model's `override`: what a person has said of it.
CHOSEN, ROLLED_BACK = "chosen", "rolled back"
UNTRAINED = "untrained"
WORTH_TRAINING = 0.01  # the drift of the examples from those of the last model


def labelled_keys(rows: pa.Table) -> Column:
    """A trained model's `sample` is of these, so that a new label is a change."""
    return pc.binary_join_element_wise(rows["key"], rows["label"], ":")


def fitted_models(store: Store, inputs: str, sample: list[str], most_drift: float) -> list[Row]:
    """The models of these inputs whose sample is near this one: the current, then the newest."""
    release, rows = current_release(store), store.models.read().sort_by("created").to_pylist()
    rows.sort(key=lambda row: bool(release and release.model == row["model"]))
    return [
        row
        for row in reversed(rows)
        if row["inputs"] == inputs and drift(row["sample"], sample) < most_drift
    ]


def open_if_whole(store: Store, model_id: str) -> StoredModel | None:
    """None for a model that is unknown, deleted or damaged."""
    with suppress(Damaged):
        if (model_row(store, model_id) or {}).get("folder"):
            return open_model(store, model_id)
    return None


def forget_if_damaged(store: Store, model_id: str) -> None:
    """Make way for the same model to be made again, and judged again."""
    if (model_row(store, model_id) or {}).get("folder") and not open_if_whole(store, model_id):
        update_model(store, model_id, folder=None, verdict=None, winner=None)


def current_model(store: Store) -> StoredModel | None:
    release = current_release(store)
    return open_if_whole(store, release.model) if release else None


def is_chosen(store: Store, model: StoredModel) -> bool:
    return bool((model_row(store, model.id) or {})["override"] == CHOSEN)


def training_catalogs(store: Store, model: StoredModel) -> list[str]:
    return list((model_row(store, model.id) or {})["catalogs"] or [])


def training_examples(store: Store, catalog: str | None = None) -> Examples:
    """From one catalog, or from all that `vnn run` and `vnn render` added."""
    names = [catalog] if catalog else [n for n, e in read_catalogs(store).items() if e.train]
    return examples_of(readable_shapes(store, names))


def still_stands(store: Store, model: StoredModel, recipe: Recipe) -> bool:
    """Whether a trained model serves on. It goes when its labels do, unless a person chose it.

    Another recipe must beat it at the gate, unless there is nothing to train that recipe on.
    """
    if not model.spec.head:
        return False
    if recipe.learnt().model_spec() != model.recipe.learnt().model_spec():
        return training_examples(store).can_train
    own = readable_shapes(store, training_catalogs(store, model))
    return not len(own) or is_chosen(store, model) or examples_of(own).can_train


def training_facts(recipe: Recipe, examples: Examples) -> Row:
    """What tells, on a later night, whether training again could give anything new."""
    part = features_partition(recipe.render, recipe.encoder)
    sample = sample_of(labelled_keys(examples.train_rows))
    return {"inputs": fingerprint(part, recipe.learnt(), examples.classes), "sample": sample}


def settled_candidate(store: Store, recipe: Recipe, examples: Examples) -> Row | None:
    """A model of nearly these examples that needs no trial."""
    facts = training_facts(recipe, examples)
    rows = fitted_models(store, facts["inputs"], facts["sample"], WORTH_TRAINING)
    return next((row for row in rows if is_settled(store, row)), None)


def is_settled(store: Store, row: Row) -> bool:
    """A verdict holds while its winner serves, and a person's word for as long as it is kept to."""
    current = current_model(store)
    if row["override"] == ROLLED_BACK:
        return True
    if current and (row["override"], row["model"]) == (CHOSEN, current.id):
        return True
    return bool(current and row["winner"] == role_of(current))


def role_of(model: StoredModel) -> str:
    """As a `winner`, all untrained models are one: fitting one again opens no verdict."""
    return model.id if model.spec.head else UNTRAINED


def standing(row: Row) -> str:
    """What became of a model, in words."""
    if row["override"] == ROLLED_BACK:
        return "rolled back; `vnn models promote` brings it back"
    if row["override"] == CHOSEN:
        return "promoted: on request"
    if row["verdict"].startswith("promoted") and row["winner"] != row["model"]:
        return "set aside on request; `vnn models promote` brings it back"
    return str(row["verdict"])


def note_switch(store: Store, old: str, new: str) -> None:
    """A person's word on a model ends when that model stops serving, or serves again."""
    for model_id, word in ((old, CHOSEN), (new, ROLLED_BACK)):
        if (model_row(store, model_id) or {}).get("override") == word:
            update_model(store, model_id, override=None)


def note_choice(store: Store, old: Row, new: StoredModel) -> None:
    """A person has switched models. That opens no verdict, or the next night would undo it."""
    outgoing = old["model"] if old["classes"] else UNTRAINED
    for row in store.models.rows():
        if row["winner"] == outgoing or (row["model"] == outgoing and row["verdict"]):
            update_model(store, row["model"], winner=role_of(new))
    if new.spec.head:
        update_model(store, new.id, override=CHOSEN)


def earlier_models(store: Store) -> Iterator[Row]:
    """Those that served before the current one and were not rolled back, the latest first."""
    served = list(dict.fromkeys(release.model for release in reversed(releases(store))))
    rows = filter(None, (model_row(store, model_id) for model_id in served[1:]))
    return (row for row in rows if row["override"] != ROLLED_BACK)
