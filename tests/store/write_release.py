"""Write a small store for test_releases.py: `python -m tests.store.write_release`.

Do so once for each store format version, and never change an archive afterwards.
"""

import json
import shutil
import tempfile
from pathlib import Path

import vnn
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.store.store import FORMAT_VERSION
from vnn_core.synthetic import CLASSES, write_catalog

ARCHIVES = Path(__file__).parents[1] / "data" / "stores"
QUERY = "chair/train/chair_0001.off"


def contents(store):
    """What any later version must still find in it."""
    return {
        "rows": {table.spec.name: len(table.read()) for table in open_store(store).tables},
        "nearest": [hit["id"] for hit in vnn.Searcher(store).search(QUERY, k=4)],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shapes, store = f"{folder}/shapes", f"{folder}/store"
        write_catalog(Location.parse(shapes), per_class=7, classes=CLASSES[:2])
        Path(shapes, "chair/train/empty.stl").touch()
        mesh = Path(shapes, QUERY).read_bytes()
        Path(shapes, "chair/train/copy.off").write_bytes(mesh.replace(b"\n", b"\r\n"))
        vnn.run(shapes, store, up="z", preset="tiny")
        vnn.evaluate(store, split="all")
        vnn.neighbours(store, k=3)
        vnn.duplicates(store)
        shutil.rmtree(f"{store}/reports")
        Path(folder, "contents.json").write_text(json.dumps(contents(store), indent=2))
        shutil.make_archive(str(ARCHIVES / f"format-{FORMAT_VERSION}"), "xztar", folder)
