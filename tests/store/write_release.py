"""Write a small store for test_releases.py: `python -m tests.store.write_release`.

Do so once for each store format version, and never change an archive afterwards.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import vnn
from tests.stages.helpers import run_with_training
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.store.store import FORMAT_VERSION
from vnn_core.synthetic import CLASSES, write_catalog
from vnn_core.synthetic.assets import asset_files
from vnn_core.synthetic.parts import part_files

ARCHIVES = Path(__file__).parents[1] / "data" / "stores"
QUERY = "chair/train/chair_0001.off"


def contents(store):
    """What any later version must still find in it."""
    return {
        "rows": {table.spec.name: len(table.read()) for table in open_store(store).tables},
        "nearest": [hit["id"] for hit in vnn.Searcher(store).search(QUERY, k=4)],
    }


def write_sources(folder):
    """Labelled shapes, a partly labelled parts library with an assembly, and a zip of assets."""
    write_catalog(Location.parse(folder / "shapes"), per_class=7, classes=CLASSES[:2])
    (folder / "shapes/chair/train/empty.stl").touch()
    mesh = (folder / "shapes" / QUERY).read_bytes()
    (folder / "shapes/chair/train/copy.off").write_bytes(mesh.replace(b"\n", b"\r\n"))

    for name, data in part_files():
        (Location.parse(folder) / name).write_bytes(data)
    heading, *rows = (folder / "parts/parts.csv").read_text().splitlines()
    labelled = [f"{row},{'' if 'projects' in row else row.partition('/')[0]}" for row in rows]
    (folder / "parts/parts.csv").write_text("\n".join([f"{heading},label", *labelled]))

    (folder / "assets").mkdir()
    with zipfile.ZipFile(folder / "assets/kit.zip", "w") as kit:
        for name, data in asset_files():
            if "stool" in name:
                kit.writestr(Path(name).name, data)


def write_store(folder):
    """With rows in every table."""
    store = str(folder / "store")
    run_with_training(str(folder / "shapes"), store, up="z", preset="tiny")
    vnn.models(store, "promote", vnn.train(store, seed=1).model)
    vnn.embed(str(folder / "parts/parts.csv"), store, up="z", unit="mm")
    vnn.embed(str(folder / "assets"), store)
    vnn.evaluate(store, "shapes", split="all")
    vnn.neighbours(store, k=3)
    vnn.duplicates(store)
    vnn.check(str(folder / "delivery"), store, unit="mm")
    vnn.tag(store, "parts")
    vnn.vacuum(store, keep_hours=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sources(folder)
        write_store(folder)
        for unneeded in ("store/reports", "parts", "assets", "delivery"):
            shutil.rmtree(folder / unneeded)
        for graph in folder.glob("store/encoders/*/*/*"):  # a machine makes it from the revision
            graph.unlink()
        (folder / "contents.json").write_text(json.dumps(contents(folder / "store"), indent=2))
        shutil.make_archive(str(ARCHIVES / f"format-{FORMAT_VERSION}"), "xztar", folder)
