"""The quality of search by photo and words on ModelNet10: the tables of docs/photos.md.

python -m benchmarks.photos MODELNET10 PHOTOS WORK [--part unlabelled|labelled|papers] [--every N]
"""

import csv
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import vnn
from benchmarks.photo_renders import pictures_apart
from vnn.jobs.reproduce.mi3dor import reproduce_mi3dor
from vnn.pipelines.runtime.runs import running
from vnn_core.metrics.scoring import score
from vnn_core.models.presets import Recipe, load_recipe
from vnn_core.search.meanings import Meaning
from vnn_core.search.results import Results
from vnn_core.searcher import Searcher

PICTURES, SUBSET = 200, 20
RUNS = ("SORMI_s05", "VSE_s01", "VSE_s02", "VSQ_s05", "VSQ_s06", "Ensemble_s09", "Ensemble_s10")


def unlabelled(shapes: Path, photos: Path, work: Path, every: int) -> None:
    """The test shapes alone, with an untrained model. Their labels serve only for scoring."""
    gallery = manifest(work / "gallery.csv", sorted(shapes.glob("*/test/*.off"))[::every])
    store = str(work / "unlabelled")
    vnn.embed(gallery, store, up="z", multimodal=True)
    searcher = Searcher(store)
    if not searcher.photo_index.contents.classes:
        print("no labels:", vnn.evaluate(store, queries=str(photos)))
    print("class names as words:", class_names(searcher))
    vnn.embed(gallery, store, photos=str(photos))
    print("labelled photos:", vnn.evaluate(store, queries=str(photos)))


def meant(searcher: Searcher, words: str, count: int) -> Results:
    """Without the names, since ModelNet's hold the class."""
    return searcher.answer(Meaning(searcher, words), count, None, every_file=True)


def class_names(searcher: Searcher) -> dict[str, float]:
    ids, labels = (searcher.index.items[column].to_pylist() for column in ("id", "label"))
    names, places = sorted(set(labels)), []
    for name in names:
        found = {hit["id"]: at for at, hit in enumerate(meant(searcher, name, len(ids)))}
        places.append([found[shape] for shape in ids])
    return score("mi3dor", np.array(places, np.float32).__getitem__, names, labels).metrics


def labelled(shapes: Path, photos: Path, work: Path) -> None:
    store = str(work / "labelled")
    print("both labelled:", vnn.run(str(shapes), store, up="z", photos=str(photos)).evaluations[-1])
    searcher, rng = Searcher(store), np.random.default_rng(0)
    ids = np.array(searcher.index.items["id"])
    tested = np.array(searcher.index.items["split"]) == "test"
    chosen = rng.choice(ids[tested], PICTURES, replace=False)
    drawn = pictures_apart([shapes / name for name in chosen], rng)
    found = [
        name in [hit["id"] for hit in searcher.photo_hits(picture, 5, tested)]
        for name, picture in zip(chosen, drawn, strict=True)
    ]
    print("the very shape in the top 5 of the test shapes:", np.mean(found))


def papers(shapes: Path, photos: Path, work: Path) -> None:
    """The first shapes of each class and split, with every method's encoder small and frozen."""
    paths = [path for f in sorted(shapes.glob("*/*/")) for path in sorted(f.glob("*.off"))[:SUBSET]]
    subset, store = manifest(work / "subset.csv", paths), str(work / "papers")
    print("default:", vnn.run(subset, store, up="z", photos=str(photos)).evaluations[-1])
    with running("reproduce", {"store": store}) as run:
        print(reproduce_mi3dor(run, subset, str(photos), runs=RUNS, recipes=cut_down))


def cut_down(preset: str, _config: str | None) -> Recipe:
    """What two cores can afford."""
    preset = "vsq" if preset == "vsq-rings" else preset
    photos = load_recipe(preset).photos.encoder
    assert photos
    changes = {
        "encoder": {"size": 224 if preset.startswith("vse") else 128},
        "head": {"components": 256, "width": 128},
        "train": {"tune_blocks": 0, "view_groups": 0, "batch_size": 16, "epochs": 20},
        "photos": {"encoder": photos.model_dump() | {"size": 160 if preset == "sormi" else 240}},
    }
    return load_recipe(preset, None, changes)


def manifest(file: Path, paths: list[Path]) -> str:
    with file.open("w", newline="") as stream:
        rows = [(path.resolve(), *path.parts[-3:-1]) for path in paths]
        csv.writer(stream).writerows([("path", "label", "split"), *rows])
    return str(file)


def main(
    shapes: Path,
    photos: Path,
    work: Path,
    part: Annotated[list[str] | None, typer.Option()] = None,
    every: Annotated[int, typer.Option(help="Thin out the unlabelled gallery.")] = 1,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    if not part or "labelled" in part:
        labelled(shapes, photos, work)
    if not part or "unlabelled" in part:
        unlabelled(shapes, photos, work, every)
    if not part or "papers" in part:
        papers(shapes, photos, work)


if __name__ == "__main__":
    typer.run(main)
