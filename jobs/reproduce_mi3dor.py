"""Job: run the submissions of SHREC'20 MI3DOR by name, and put its figures beside ours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from vnn.jobs.mi3dor_tables import ADDED_CLASSES, METRICS, RUNS, Task
from vnn.jobs.status import text_table
from vnn.pipelines.evaluate import in_split
from vnn.pipelines.release import prepare_photo_index, rendered_shapes
from vnn.pipelines.render import add_photos, open_catalog, render_catalog
from vnn.pipelines.runtime.runs import say, stage
from vnn.pipelines.train import fit
from vnn_core.axes import Axis
from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.presets import Recipe, load_recipe
from vnn_core.photos.config import class_key
from vnn_core.photos.matcher import Ensemble, Matcher
from vnn_core.rendering.recipe import PICTURES
from vnn_core.settings import fingerprint
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.examples import examples_of
from vnn_core.store.keys import Encoding

DIFFERENCES = (
    "the published figures are for MI3DOR's own photos and shapes; on others they show a trend",
    "the paper gives no training settings, so vnn's are used, with one seed",
    "photo classifiers are a softmax layer on frozen features, SORMI's too",
    "GVCNN runs on Inception-v3, scores views by their last features, and groups by their mean",
    "an ensemble averages its members' similarities",
)


@dataclass(frozen=True)
class Result:
    run: str
    ours: Evaluation
    published: dict[str, float]


@dataclass(frozen=True)
class Mi3dorReproduction:
    task: Task
    results: list[Result]
    differences: tuple[str, ...] = DIFFERENCES

    def __str__(self) -> str:
        ours = self.results[0].ours
        rows = [
            {"run": result.run}
            | {m: f"{result.ours.metrics[m]:.3f} ({p:.3f})" for m, p in result.published.items()}
            for result in self.results
        ]
        return (
            f"MI3DOR's {self.task}-class task: {ours.catalog}, {ours.queries} photos, gallery "
            f"{ours.gallery}; ours (published)\n{text_table(rows)}\n\n"
            + "\n- ".join(["Differences in set-up:", *self.differences])
        )


@stage
def reproduce_mi3dor(
    source: str,
    photos: str,
    store: str,
    task: Task = 40,
    runs: Sequence[str] | None = None,
    config: str | None = None,
    up: Axis | None = None,
    workers: int | None = None,
    recipes: Callable[[str, str | None], Recipe] = load_recipe,
) -> Mi3dorReproduction:
    """Train and score the named runs, or all of a task's. `recipes` reads a preset and `config`."""
    from vnn.pipelines.photo_queries import PhotoBatch, rank_photos

    if unknown := set(runs or ()) - RUNS[task].keys():
        raise VnnError(f"no run {min(unknown)}: the {task}-class task has {', '.join(RUNS[task])}")
    entry, listing = open_catalog(source, None, up, None, confirm=False)
    pictures = _in_task(rendered_shapes(PICTURES, [add_photos(photos, False, entry.catalog)]), task)

    @cache
    def trained(preset: str) -> tuple[str, Matcher, pa.Table]:
        recipe = recipes(preset, config)
        render_catalog(entry, recipe.render, listing)
        shapes = _in_task(rendered_shapes(recipe.render, [entry.catalog]), task)
        examples, gallery = examples_of(shapes), in_split(shapes, "test")
        if not (examples.can_train and len(gallery)):
            raise VnnError(
                "the runs need labelled training and test shapes of at least two classes"
            )
        taught = examples_of(pictures).classes
        if len(set(map(class_key, taught)) & set(map(class_key, examples.classes))) < 2:
            raise VnnError("the runs need training photos of at least two of the shapes' classes")
        model = fit(recipe, examples, workers)
        _, index = prepare_photo_index(model, gallery, pictures)
        return model, index.matcher, gallery

    results = []
    for name in runs or RUNS[task]:
        run = RUNS[task][name]
        models, matchers, galleries = zip(*map(trained, run.presets), strict=True)
        encoder, gallery = matchers[0].config.encoder or SIGLIP, galleries[0]
        settings = PhotoConfig(
            encoder=encoder, similarity=run.similarity, top_classes=run.top_classes
        )
        scorer = Ensemble([Matcher(settings, matcher.arrays) for matcher in matchers])
        queries, rows = in_split(pictures, "test"), np.arange(len(gallery))
        batch = PhotoBatch(queries, [Encoding(PICTURES, encoder)], gallery, rows)
        ours = Evaluation("mi3dor", entry.catalog, "test", models[0], f"photo {name}", False)
        label = fingerprint(name, models, pictures["key"].to_pylist(), gallery["key"].to_pylist())
        ours = rank_photos(replace(ours, evaluation=label), batch, scorer)
        say(f"{name}: {ours}")
        results.append(Result(name, ours, dict(zip(METRICS, run.published, strict=True))))
    return Mi3dorReproduction(task, results)


def _in_task(rows: pa.Table, task: Task) -> pa.Table:
    left_out = set(map(class_key, ADDED_CLASSES if task == 21 else ()))
    return rows.filter(
        [class_key(label or "") not in left_out for label in rows["label"].to_pylist()]
    )
