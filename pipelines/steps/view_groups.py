"""SORMI's augmentation: shapes of small classes are also seen from further camera positions."""

from collections import defaultdict
from dataclasses import replace

import pyarrow as pa

from vnn.pipelines.runtime.runs import Run
from vnn.pipelines.steps.draw import draw
from vnn_core.models.presets import Recipe
from vnn_core.store.columns import among, places, texts, with_columns
from vnn_core.store.examples import Examples
from vnn_core.store.keys import group_key, views_partition


def with_view_groups(run: Run, examples: Examples, recipe: Recipe) -> Examples:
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
    views, part, rows = run.store.views, views_partition(recipe.render), examples.train_rows
    keys, labels = [group_key(key, n) for key, n, _ in wanted], [label for *_, label in wanted]
    stored, missing = views.locate(part, keys), defaultdict(list)
    for key, (parent, group, _) in zip(keys, wanted, strict=True):
        if key not in stored:
            missing[parent].append(group)
    draw(
        run,
        rows.filter(among(rows["key"], missing) & rows["up"].is_valid().to_numpy()),
        recipe.render,
        missing,
    )
    parents = rows.take(places(texts([parent for parent, *_ in wanted]), rows["key"]))
    extra = with_columns(parents, key=keys, label=labels)
    drawn = extra.filter(among(extra["key"], views.keys(part)))
    return replace(examples, train_rows=pa.concat_tables([rows, drawn]))
