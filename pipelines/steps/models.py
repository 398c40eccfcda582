"""Steps: the recipe of a run, and the models that it gives."""

from vnn.pipelines.runtime.runs import Run
from vnn.pipelines.steps.draw import draw_missing
from vnn.pipelines.steps.encode import encode
from vnn.pipelines.steps.view_groups import with_view_groups
from vnn.pipelines.training.launch import run_workers
from vnn_core.errors import VnnError
from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe, load_recipe
from vnn_core.policy import lineage
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import features_of
from vnn_core.store.columns import among
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.examples import Examples
from vnn_core.store.keys import Encoding, views_partition
from vnn_core.store.registry import StoredModel, model_row, open_model, save_model, update_model
from vnn_core.store.releases import current_release
from vnn_core.store.samples import OUTGROWN, sample_of
from vnn_core.store.shape_rows import readable_items


def resolve_recipe(
    run: Run, preset: str | None, config: str | None, seed: int | None = None
) -> Recipe:
    """A preset and a YAML file if either is given, else the current model's recipe, if any."""
    release = None if preset or config else current_release(run.store)
    row = release and model_row(run.store, release.model)
    if row:
        recipe = Recipe.model_validate_json(row["recipe"])
    else:
        recipe = load_recipe(preset or "default", config)
    if seed is not None:
        train = recipe.train.model_validate(recipe.train.model_dump() | {"seed": seed})
        recipe = recipe.model_copy(update={"train": train})
    run.config["recipe"] = recipe.model_dump(mode="json")
    return recipe


def standing_model(run: Run, recipe: Recipe) -> StoredModel:
    """What should serve, short of training: the trained incumbent, or else the untrained model."""
    current = lineage.current_model(run.store)
    if current and lineage.still_stands(run.store, current, recipe):
        model = current
        if recipe.learnt().model_spec() != current.recipe.learnt().model_spec():
            return current
        recipe = current.recipe.asked_as(recipe)
    else:
        model = untrained_model(run, recipe)
    if model.recipe == recipe:
        return model
    update_model(run.store, model.id, recipe=recipe.model_dump_json())  # later runs keep to it
    return open_model(run.store, model.id)


def untrained_model(run: Run, recipe: Recipe) -> StoredModel:
    """Pooled encoder features, standardised on a sample that the shapes have not outgrown."""
    store, spec = run.store, recipe.learnt().model_spec()
    if not len(shapes := readable_items(store)):
        raise VnnError(f"{store.root}: nothing could be read")
    encoding, sample = Encoding(spec.render, spec.encoder), sample_of(shapes["key"])
    inputs = fingerprint(encoding.partition, spec)
    for row in lineage.fitted_models(store, inputs, sample, OUTGROWN):
        if model := lineage.open_if_whole(store, row["model"]):
            return model
    encode(run, shapes.filter(among(shapes["key"], sample)), encoding)
    model_id = fingerprint(encoding.partition, spec, sample)
    lineage.forget_if_damaged(store, model_id)
    if not lineage.open_if_whole(store, model_id):
        fitted = Model.untrained(spec, features_of(store, encoding.partition, sample))
        save_model(store, model_id, fitted, recipe)
    update_model(store, model_id, verdict=lineage.UNTRAINED, inputs=inputs, sample=sample)
    return open_model(store, model_id)


def fit(run: Run, recipe: Recipe, examples: Examples, workers: int | None = None) -> StoredModel:
    """The model that these examples and this recipe give, trained unless it is stored."""
    store, encoding = run.store, Encoding(recipe.render, recipe.encoder)
    model_id = fingerprint(encoding.partition, recipe.learnt(), examples.train)
    lineage.forget_if_damaged(store, model_id)
    if not lineage.open_if_whole(store, model_id):
        shown = with_view_groups(run, examples, recipe)
        keys = [example.key for example in (*shown.train, *shown.validation)]
        if recipe.train.frozen:
            encode(run, shown.rows, encoding)
            refs = store.features.refs(encoding.partition, keys)
        else:
            from vnn_core.models.encoders import keep_encoder

            keep_encoder(recipe.encoder, None, StoreShelf(store.root, writer=True), on_torch=True)
            draw_missing(run, shown.rows, recipe.render)
            refs = store.views.refs(views_partition(recipe.render), keys)
        with run.phase("train"):
            run_workers(run, model_id, recipe, shown, refs, workers)
        run.counts.update(trained=len(shown.train), validated=len(shown.validation))
    facts = lineage.training_facts(recipe, examples)
    update_model(store, model_id, recipe=recipe.model_dump_json(), **facts)
    return open_model(store, model_id)
