"""Job: run the submissions of SHREC'20 MI3DOR by name, and put its figures beside ours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from vnn.jobs.reproduce.mi3dor_tables import ADDED_CLASSES, METRICS, RUNS, Task
from vnn.pipelines.runtime.runs import Run, say
from vnn.pipelines.steps.ingest import ingest, ingest_photos, open_catalog
from vnn.pipelines.steps.models import fit
from vnn.pipelines.steps.score_photos import Scorer, photo_scorer, rank_photos
from vnn_core.axes import Axis
from vnn_core.errors import VnnError
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.presets import Recipe, load_recipe
from vnn_core.photos.classes import class_key
from vnn_core.photos.matcher import Matcher
from vnn_core.policy.splits import in_split
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.examples import examples_of
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.text import text_table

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


def reproduce_mi3dor(
    job: Run,
    source: str,
    photos: str,
    task: Task = 40,
    runs: Sequence[str] | None = None,
    config: str | None = None,
    up: Axis | None = None,
    workers: int | None = None,
    recipes: Callable[[str, str | None], Recipe] = load_recipe,
) -> Mi3dorReproduction:
    """Train and score the named runs, or all of a task's. `recipes` reads a preset and `config`."""
    if unknown := set(runs or ()) - RUNS[task].keys():
        raise VnnError(f"no run {min(unknown)}: the {task}-class task has {', '.join(RUNS[task])}")
    entry, listing = open_catalog(job, source, up=up)
    stored = ingest_photos(job, photos, False, entry.catalog)
    pictures = _in_task(readable_shapes(job.store, [stored]), task)

    @cache
    def trained(preset: str) -> tuple[Scorer, pa.Table]:
        recipe = recipes(preset, config)
        ingest(job, entry, recipe.render, listing)
        shapes = _in_task(readable_shapes(job.store, [entry.catalog]), task)
        examples, gallery = examples_of(shapes), in_split(shapes, "test")
        if not (examples.can_train and len(gallery)):
            raise VnnError(
                "the runs need labelled training and test shapes of at least two classes"
            )
        taught = examples_of(pictures).classes
        if len(set(map(class_key, taught)) & set(map(class_key, examples.classes))) < 2:
            raise VnnError(
                "the runs need training photos of at least two of the shapes' classes, "
                "in folders <class>/train and <class>/test"
            )
        model = fit(job, recipe, examples, workers)
        return photo_scorer(job, model, gallery, gallery, pictures), gallery

    results = []
    for name in runs or RUNS[task]:
        run = RUNS[task][name]
        members, galleries = zip(*map(trained, run.presets), strict=True)
        first = members[0]
        settings = PhotoConfig(
            encoder=first.matcher.config.encoder,
            similarity=run.similarity,
            top_classes=run.top_classes,
        )
        scorers = [
            member._replace(
                matcher=Matcher(settings, member.matcher.arrays, member.matcher.statistics)
            )
            for member in members
        ]
        ours = Evaluation("mi3dor", entry.catalog, "test", first.model.id, f"photo {name}", False)
        ours = rank_photos(job, ours, in_split(pictures, "test"), galleries[0], scorers)
        say(f"{name}: {ours}")
        results.append(Result(name, ours, dict(zip(METRICS, run.published, strict=True))))
    return Mi3dorReproduction(task, results)


def _in_task(rows: pa.Table, task: Task) -> pa.Table:
    left_out = set(map(class_key, ADDED_CLASSES if task == 21 else ()))
    return rows.filter(
        [class_key(label or "") not in left_out for label in rows["label"].to_pylist()]
    )
