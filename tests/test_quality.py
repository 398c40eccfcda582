"""Floors for the default recipe on real shapes and photos, which the README's scores rest on.

Each floor lies a little below the score of the code behind those figures. Never lower one.
"""

import pytest

import vnn
from tests.lifetime.helpers import write_manifest
from vnn_core.catalogs.scanning import scan

pytestmark = pytest.mark.usefixtures("cluster")
COLUMNS = "path", "label", "split"


def first_of_each(folder, pattern, train, test):
    return [
        (file, label.name, split)
        for label in sorted(folder.iterdir())
        for split, count in (("train", train), ("test", test))
        for file in sorted((label / split).glob(pattern))[:count]
    ]


def test_the_untrained_model_on_the_princeton_benchmark(real_data, tmp_path):
    by_class = {}
    for record in scan(str(real_data / "psb-train")).records:
        by_class.setdefault(record.label, []).append(real_data / "psb-train" / record.paths[0])
    rows = [(f, label, "test") for label in sorted(by_class)[::3] for f in by_class[label][:4]]
    vnn.embed(write_manifest(tmp_path / "psb.csv", rows, COLUMNS), store := str(tmp_path / "store"))
    scored = vnn.evaluate(store, protocol="psb")
    assert (scored.queries, vnn.status(store).catalogs[0]["up"]) == (120, "y")
    assert scored.metrics["FT"] > 0.775


def test_a_trained_model_on_modelnet_and_its_photos(real_data, tmp_path):
    shapes = first_of_each(real_data / "modelnet10", "*.off", 10, 6)
    photos = first_of_each(real_data / "photos", "*.jpg", 3, 3)
    store = str(tmp_path / "store")
    vnn.render(
        write_manifest(tmp_path / "shapes.csv", shapes, COLUMNS),
        store,
        photos=write_manifest(tmp_path / "photos.csv", photos, COLUMNS),
    )
    (config := tmp_path / "fp32.yaml").write_text("train: {mixed_precision: false}")  # on any CPU
    vnn.models(store, "promote", vnn.train(store, config=str(config)).model)
    plain, search = (vnn.evaluate(store, protocol="modelnet", space=s) for s in ("plain", "search"))
    by_photo = vnn.evaluate(store, queries="photos")
    assert (plain.queries, by_photo.queries) == (60, 24)
    assert plain.metrics["mAP"] > 0.81
    assert search.metrics["mAP"] > 0.85
    assert by_photo.metrics["FT"] > 0.75
