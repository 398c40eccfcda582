"""SORMI's augmentation: shapes of small classes are also seen from further camera positions."""

from collections import defaultdict
from dataclasses import replace

from vnn.pipelines.release import rendered_shapes
from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import current_run
from vnn.pipelines.runtime.tasks import map_files
from vnn_core.catalogs.scanning import scan
from vnn_core.models.presets import Recipe
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.examples import Example, Examples
from vnn_core.store.keys import group_key, views_partition


def with_view_groups(examples: Examples, recipe: Recipe) -> Examples:
    """Fill each class up to `view_groups` training examples, as far as its shapes are meshes."""
    by_class = defaultdict(list)
    for example in examples.train:
        by_class[example.label].append(example.key)
    wanted = [
        (keys[number % len(keys)], number // len(keys), label)
        for label, keys in by_class.items()
        for number in range(len(keys), recipe.train.view_groups)
    ]
    if not wanted:
        return examples
    table, part = current_run().store.views, views_partition(recipe.render)
    stored, missing = table.locate(part), defaultdict(list)
    for key, group, _ in wanted:
        if group_key(key, group) not in stored:
            missing[key].append(group)
    for catalog in examples.catalogs:
        _render_groups(catalog, recipe.render, missing)
    stored = table.locate(part)
    extra = (Example(group_key(key, group), label) for key, group, label in wanted)
    return replace(
        examples, train=sorted([*examples.train, *(e for e in extra if e.key in stored)])
    )


def _render_groups(catalog: str, recipe: RenderRecipe, missing: dict[str, list[int]]) -> None:
    from vnn_core.ingest import GroupsJob, view_groups_batch

    run = current_run()
    shapes = rendered_shapes(recipe, [catalog]).to_pylist()
    rows = {row["id"]: row for row in shapes if row["key"] in missing and row["up"]}
    if not rows:
        return
    entry = read_catalogs(run.store)[catalog]
    listing = scan(entry.source, entry.labels)
    records = [replace(r, up=rows[r.id]["up"]) for r in listing.records if r.id in rows]
    groups = {name: (row["key"], missing[row["key"]]) for name, row in rows.items()}
    results = map_files(
        view_groups_batch, records, listing.source, GroupsJob(run.store, recipe, groups)
    )
    files = (file for result in results if isinstance(result, list) for file in result)
    with run.phase("render"):
        run.counts["view groups"] += sum(f.rows for f in committing(files, run.store.views.append))
