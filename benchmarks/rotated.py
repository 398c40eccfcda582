"""The ring of 12 views beside the 80-view rig, on randomly rotated shapes.

python -m benchmarks.rotated MODELNET_FOLDER
"""

import tempfile
from pathlib import Path

import numpy as np
import typer
from scipy.spatial.transform import Rotation

import vnn
from vnn_core.catalogs.loading import fetch_file
from vnn_core.location import Location
from vnn_core.synthetic import off_bytes

PER_CLASS = {"train": 20, "test": 10}


def write_rotated(source: Path, target: Location) -> None:
    random = np.random.default_rng(0)
    for split, count in PER_CLASS.items():
        for folder in sorted(source.glob(f"*/{split}")):
            for file in sorted(folder.glob("*.off"))[:count]:
                mesh = fetch_file(file).mesh()
                turned = Rotation.random(rng=random).apply(mesh.vertices)
                path = file.relative_to(source).as_posix()
                (target / path).write_bytes(off_bytes(turned, mesh.faces))


def main(source: Path, size: int = 168) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shapes, config = Location.parse(folder) / "rotated", Path(folder, "config.yaml")
        write_rotated(source, shapes)
        config.write_text(f"encoder: {{size: {size}}}")
        for preset in ("default", "unaligned"):
            store = f"{folder}/{preset}"
            summary = vnn.run(shapes.uri, store, up="z", preset=preset, config=str(config))
            print(preset, *summary.evaluations, sep="\n  ", flush=True)


if __name__ == "__main__":
    typer.run(main)
