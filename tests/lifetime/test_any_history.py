"""Whatever has happened to a store, it searches as one built afresh with the same model.

`VNN_TEST_HISTORIES=N` tries N seeds.
"""

import os
import random
import shutil
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

import vnn
from tests.catalogs.files import pack, png
from tests.lifetime.helpers import TINY, Killed, killed_after, write_shapes
from tests.stages.helpers import new_shape
from tests.store.test_pieces import WALL, pegboard
from vnn_core.geometry.records import METHOD
from vnn_core.meshes import formats
from vnn_core.models import model
from vnn_core.store import keys
from vnn_core.store.columns import among
from vnn_core.store.registry import open_model, save_model
from vnn_core.store.store import Store

CLASSES = "chair", "table", "lamp"


class History:
    def __init__(self, folder, seed, monkeypatch):
        self.folder, self.random, self.monkeypatch = folder, random.Random(seed), monkeypatch
        self.source, self.store, self.numbers = folder / "shapes", str(folder / "store"), count(12)
        write_shapes(self.source, range(12), CLASSES)
        self.sizes = {"unit": None, "parts": True}
        self.write_kit()
        vnn.embed(str(self.source), self.store, "parts", labels="folders", **self.sizes, **TINY)

    def write_kit(self):
        """A zip with an assembly and a textured file, of which one part and the texture vary."""
        number = next(self.numbers)
        files = WALL | {
            "board.glb": pegboard((3, 3, number)),
            "paper.png": png(number, (number, 8)),
        }
        (self.source / "table/kit.zip").write_bytes(pack(files, "zip"))

    def any_file(self):
        return self.random.choice(sorted(self.source.glob("*/*.off")))

    def add(self):
        shutil.copy(self.any_file(), self.source / f"chair/copy{next(self.numbers)}.off")
        write_shapes(self.source, [next(self.numbers)], CLASSES)
        vnn.nightly(self.store)

    def change(self):
        self.any_file().write_bytes(new_shape("mug", next(self.numbers)))
        self.write_kit()
        vnn.nightly(self.store)

    def relabel(self):
        file = self.any_file()
        file.rename(
            self.source
            / self.random.choice([c for c in CLASSES if c != file.parent.name])
            / file.name
        )
        vnn.nightly(self.store)

    def remove(self):
        self.any_file().unlink()
        vnn.nightly(self.store)

    def move(self):
        self.source = self.source.rename(self.folder / f"moved{next(self.numbers)}")
        self.sizes = {"unit": self.random.choice(["in", "cm"]), "parts": self.random.random() < 0.7}
        vnn.embed(str(self.source), self.store, **self.sizes)

    def change_the_recipe(self):
        size = 28 if vnn.Searcher(self.store).model.spec.render.size == 56 else 56
        (config := self.folder / "recipe.yaml").write_text(f"render: {{size: {size}}}")
        vnn.nightly(self.store, "tiny", str(config))
        assert vnn.Searcher(self.store).model.spec.render.size == size

    def raise_a_version(self):
        if self.random.random() < 0.5:
            self.monkeypatch.setattr(keys, "RENDERER_VERSION", keys.RENDERER_VERSION + 1)
        self.monkeypatch.setattr(formats, "SHOWING_VERSION", formats.SHOWING_VERSION + 1)
        general = model.general_vectors
        self.monkeypatch.setattr(keys, "DESCRIPTOR_VERSION", keys.DESCRIPTOR_VERSION + 1)
        self.monkeypatch.setattr(model, "general_vectors", lambda *given: -general(*given))
        vnn.nightly(self.store)

    def train(self):
        vnn.models(self.store, "promote", vnn.train(self.store, "parts").model)

    def roll_back(self):
        try:
            vnn.models(self.store, "rollback")
        except vnn.VnnError as error:
            if "no earlier model" not in str(error):
                raise

    def vacuum(self):
        vnn.vacuum(self.store, keep_hours=0)

    def kill(self):
        before = results(self.store)
        with suppress(Killed), killed_after(self.random.randrange(1, 14)):
            self.random.choice([self.add, self.change, self.remove, self.vacuum])()
        after_kill = results(self.store)
        shutil.rmtree(f"{self.store}/running")  # as ten minutes later
        vnn.nightly(self.store)
        assert after_kill in (before, results(self.store))

    def afresh(self):
        store = str(self.folder / f"afresh{next(self.numbers)}")
        serving = open_model(Store.open(self.store), vnn.status(self.store).model)
        (config := self.folder / "afresh.yaml").write_text(serving.recipe.model_dump_json())
        vnn.render(
            str(self.source), store, "parts", "z", "folders", config=str(config), **self.sizes
        )
        save_model(Store.open(store), serving.id, serving.model, serving.recipe)
        vnn.models(store, "promote", serving.id)
        return store


def results(store, *files):
    """Each query's scores, by the result's id, part and label."""
    searcher = vnn.Searcher(store)
    search = partial(searcher.search, k=99, up="z", every_file=True, verify=False)
    return {
        query: {(h["id"], h["part"], h["label"]): h["score"] for h in search(query)}
        for query in (*searcher.index.items["id"].unique().to_pylist(), *files)
    }


def facts(store):
    """Each item's columns, once it is sure that the rows which they point to are there."""
    searcher = vnn.Searcher(store)
    items, opened = searcher.index.items, searcher.store
    assert among(items["look"], opened.views.keys(searcher.release.recipe)).all()
    for table in opened.signatures, opened.surfaces:
        assert among(items["geometry"], table.keys(METHOD)).all()
    return [
        item | {name: pytest.approx(item[name]) for name in ("size_mm", "volume_mm3")}
        for item in items.to_pylist()
    ]


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("seed", range(int(os.environ.get("VNN_TEST_HISTORIES", 1))))
def test_search_equals_that_of_a_store_built_afresh(seed, tmp_path, monkeypatch):
    history = History(tmp_path, seed, monkeypatch)
    (query := tmp_path / "query.off").write_bytes(new_shape("chair", 999))
    steps = ["add", "change", "relabel", "remove", "move", "change_the_recipe", "raise_a_version"]
    steps += ["train", *["roll_back", "vacuum", "kill"] * 2]
    history.random.shuffle(steps)
    for done, step in enumerate(steps, 1):
        getattr(history, step)()
        afresh = history.afresh()
        assert vnn.Searcher(afresh).index.items.to_pylist() == facts(history.store), steps[:done]
        found, expected = results(history.store, query), results(afresh, query)
        assert list(found) == list(expected), steps[:done]
        for name, scores in expected.items():
            assert found[name] == pytest.approx(scores, abs=0.005), steps[:done]
