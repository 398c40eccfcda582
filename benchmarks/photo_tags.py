"""`vnn tag` on ModelNet10's test shapes: from five labels a class, and from the class names.

python -m benchmarks.photo_tags MODELNET10 WORK [--seeds 5] [--every N]

The five are drawn from the training shapes.
"""

import csv
from pathlib import Path

import numpy as np
import typer

import vnn
from vnn_core.store.store import Store

LABELS = 5


def report(title: str, store: str) -> None:
    tags = Store.open(store).tags.rows()
    right = np.array([tag["best_guess"] == Path(tag["id"]).parts[-3] for tag in tags])
    confidence = np.array([tag["confidence"] for tag in tags])
    print(f"{title}: {right.mean():.3f} of {len(tags)} best guesses are right")
    for least in (0.7, 0.9):
        sure = confidence >= least
        print(f"  {sure.mean():.3f} reach {least}, and {right[sure].mean():.3f} of those are right")


def main(shapes: Path, work: Path, seeds: int = 5, every: int = 1) -> None:
    work.mkdir(parents=True, exist_ok=True)
    folders, store = sorted(shapes.resolve().glob("*/train")), str(work / "store")
    tested = [(file, "") for file in sorted(shapes.resolve().glob("*/test/*.off"))[::every]]
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        labelled = [
            (file, folder.parent.name)
            for folder in folders
            for file in rng.choice(sorted(folder.glob("*.off")), LABELS, replace=False)
        ]
        with (manifest := work / "shapes.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([("path", "label"), *labelled, *tested])
        vnn.embed(str(manifest), store, up="z", confirm=True)
        vnn.tag(store)
        report(f"five labels a class, seed {seed}", store)
    vnn.tag(store, words=[folder.parent.name for folder in folders])
    report("class names", store)


if __name__ == "__main__":
    typer.run(main)
