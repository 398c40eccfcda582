"""Jobs that switch a store to another model, or take a catalog out of it."""

from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.runtime.runs import Run, Summary, stage
from vnn.pipelines.steps.models import resolve_recipe, untrained_model
from vnn.pipelines.steps.publish import publish_model, publish_shapes
from vnn_core.errors import VnnError
from vnn_core.models.presets import Recipe
from vnn_core.policy import lineage
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.registry import StoredModel, model_row, open_model, update_model
from vnn_core.store.releases import current_release, require_release
from vnn_core.store.shape_rows import readable_shapes


@stage
def promote(run: Run, store: str, model: str) -> Summary:
    """Search the store's present shapes with this model, whatever the gate said of it."""
    return _switch_to(run, open_model(run.store, model))


@stage
def rollback(run: Run, store: str) -> Summary:
    """Go back to the model before, and last to the untrained one. The shapes stay as they are."""
    current = model_row(run.store, require_release(run.store).model) or {}
    for row in (*lineage.earlier_models(run.store), current | {"classes": None}):
        if row["classes"]:
            earlier = lineage.open_if_whole(run.store, row["model"])
        else:
            earlier = untrained_model(run, Recipe.model_validate_json(row["recipe"]))
        if earlier and earlier.id != current["model"]:
            return _switch_to(run, earlier, lineage.ROLLED_BACK)
    raise VnnError("there is no earlier model to go back to")


@stage
def remove_catalog(run: Run, store: str, name: str) -> Summary:
    choose_catalog(run.store, name, None)
    released = current_release(run.store)
    if released and not len(readable_shapes(run.store, read_catalogs(run.store).keys() - {name})):
        raise VnnError(f"{name!r} is all that this store can search: delete the store instead")
    run.store.shapes.replace(name, [])
    for table in run.store.archives, run.store.checks, run.store.tags:
        table.drop(lambda catalog: catalog == name)
    if released:
        publish_shapes(run, resolve_recipe(run, None, None))
        refresh_neighbours(run)
    run.store.catalogs.replace(name, [])  # last, so that an interrupted removal can be repeated
    return run.summary(f"removed catalog {name}", name)


def _switch_to(run: Run, model: StoredModel, word_on_the_old: str | None = None) -> Summary:
    before, release = current_release(run.store), publish_model(run, model)
    lineage.note_choice(run.store, model_row(run.store, (before or release).model) or {}, model)
    if before and word_on_the_old:
        update_model(run.store, before.model, override=word_on_the_old)
    refresh_neighbours(run)
    return run.summary(f"release {release.release} uses model {model.id}", model=model.id)
