"""Which recipe a stage works with."""

import json

from vnn.pipelines.runtime.runs import current_run
from vnn_core.models.presets import Recipe, load_recipe
from vnn_core.store.registry import current_release, model_row


def resolve_recipe(preset: str | None, config: str | None, seed: int | None = None) -> Recipe:
    """A preset and a YAML file if either is given, else the current model's recipe, if any."""
    run = current_run()
    release = None if preset or config else current_release(run.store)
    row = release and model_row(run.store, release.model)
    changes = json.loads(row["recipe"]) if row else {}
    if seed is not None:
        changes.setdefault("train", {})["seed"] = seed
    recipe = load_recipe(preset or "default", config, changes)
    run.config["recipe"] = recipe.model_dump(mode="json")
    return recipe
