"""20,000 shapes: rendering on one core and on two, then the later commands on made-up features.

python -m benchmarks.large MODELNET10 WORK_FOLDER
"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import typer

from benchmarks.commands import in_a_shell, time_later_commands, timed
from benchmarks.deformed import write_deformed
from vnn_core.location import Location
from vnn_core.models.presets import load_recipe
from vnn_core.store.arrays import feature_rows
from vnn_core.store.keys import features_partition
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

WIDTH, ROWS_PER_FILE = 1536, 128


def write_features(store: Store) -> None:
    """Noise about a centre for each label, in files like those that encoding writes."""
    recipe, shapes, rng = load_recipe(), readable_shapes(store), np.random.default_rng(0)
    part = features_partition(recipe.render, recipe.encoder)
    centres = {label: rng.normal(size=WIDTH) for label in shapes["label"].unique().to_pylist()}
    files, seen = [], len(recipe.model_spec().views)
    for batch in shapes.to_batches(ROWS_PER_FILE):
        own = [centres[label] + 2 * rng.normal(size=WIDTH) for label in batch["label"].to_pylist()]
        views = np.array(own)[:, None] + rng.normal(size=(len(own), seen, WIDTH))
        rows = feature_rows(store, part, batch["key"].to_pylist(), views)
        files += store.features.write_file(part, [rows])
    store.features.append(files)


def main(real: Path, work: Path, count: int = 20_000) -> None:
    call, process = in_a_shell(), psutil.Process()
    cores = process.cpu_affinity()
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        source = Location.parse(scratch) / "meshes"
        write_deformed(real, Path(source.path), count)
        for used in (1, 2):
            store = Location.parse(scratch) / f"store{used}"
            process.cpu_affinity(cores[:used])
            only = {"RAY_OVERRIDE_RESOURCES": f'{{"CPU": {used}}}'}
            with patch.dict(os.environ, only), timed(f"render, cores: {used}"):
                call("render", source.uri, store=store.uri, up="z", labels="folders")
        write_features(Store.open(store.uri))
        time_later_commands(call, source, store)


if __name__ == "__main__":
    typer.run(main)
