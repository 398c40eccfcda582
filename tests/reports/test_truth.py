"""The report says what is so: of every catalog, and of the store as it is now."""

import shutil
import tarfile
from dataclasses import replace

import pytest

import vnn
from tests.reports.pages import edit, page_of, text, tiles
from vnn_core.policy.splits import in_split
from vnn_core.reports.mistakes import STRIP_LENGTH, Strip, doubtful, guesses_by_neighbours
from vnn_core.reports.validity import Validity
from vnn_core.store.catalogs import read_catalogs, save_catalog
from vnn_core.store.evaluations import Evaluation, named
from vnn_core.store.registry import open_model
from vnn_core.store.releases import require_release
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store


def add_catalog(store, name, rows):
    save_catalog(store, replace(read_catalogs(store)["shapes"], catalog=name, train=False))
    store.shapes.replace(name, [row | {"catalog": name} for row in rows])


def test_broken_files_of_every_catalog_are_counted_by_cause_and_all_listed(store):
    assert "every file was read" in text(page_of(store), "refused")
    errors = [f"truncated: {n} faces are missing" for n in range(60)]
    errors += ["side file 'a: 1.bin' is missing", "side file 'b.bin' is missing"]
    broken = [
        {"id": f"SKU-{n}", "path": f"files/{n}.stl", "status": "refused", "error": error}
        for n, error in enumerate(errors)
    ]
    for number in range(12):
        add_catalog(
            store, f"z{number:02}", store.shapes.rows("shapes")[:1] + broken * (number == 11)
        )

    page = page_of(store)
    assert "every file was read" not in text(page, "refused")
    assert "62 files not read" in tiles(page)
    causes = [line.text_content() for line in page.xpath("//*[@id='refused']//summary")]
    assert causes == ["truncated · 60", "side file … is missing · 2"]
    assert all(f"{row['id']} ({row['path']})" in text(page, "refused") for row in broken)


def test_skipped_archives_are_no_all_clear(cluster, catalog, tmp_path, capfd):
    source = shutil.copytree(catalog / "chair" / "test", tmp_path / "chairs")
    for name in ("a.tar", "b.tar"):
        tarfile.open(source / name, "w").close()
    (source / "c.7z").write_bytes(b"7z")
    vnn.render(str(source), str(tmp_path / "store"), up="z", preset="tiny")

    page = page_of(Store.open(tmp_path / "store"))
    assert "every file was read" not in text(page, "refused")
    assert "3 other files skipped" in tiles(page)
    assert "2 tar archives within the source; 1 RAR or 7z archive" in text(page, "refused")
    assert "2 tar archives within the source, 1 RAR or 7z archive" in capfd.readouterr().err


@pytest.mark.parametrize("change", ["label", "key", "id", "removal"])
def test_a_score_is_no_headline_once_its_shapes_have_changed(store, change):
    rows = store.shapes.rows("shapes")
    first, *_, last = (row for row in rows if row["split"] == "test")
    if change == "removal":
        add_catalog(store, "other", rows)
        vnn.catalogs(store.root.uri, "remove", "shapes")
    else:
        value = "renamed.off" if change == "id" else last[change]
        edit(store.shapes, "shapes", lambda row: {change: value} if row == first else {})

    page = page_of(store)
    assert not any("mAP" in tile for tile in tiles(page))
    assert not page.xpath("//*[@id='typical' or @id='classes' or @id='curves']")
    assert ("was removed" if change == "removal" else "have changed") in text(page, "outdated")
    vnn.evaluate(store.root.uri)
    assert any("mAP" in tile for tile in tiles(page_of(store)))


def test_scores_of_any_protocol_outlast_a_change_to_other_shapes(store):
    add_catalog(store, "other", store.shapes.rows("shapes"))
    vnn.evaluate(store.root.uri, "shapes", protocol="open-set", queries="other")
    vnn.evaluate(store.root.uri, "other", protocol="open-set")
    assert not page_of(store).xpath("//*[@id='outdated']")
    edit(store.shapes, "shapes", lambda row: {"label": "new"} if row["split"] == "train" else {})
    assert not page_of(store).xpath("//*[@id='outdated']")
    edit(store.shapes, "other", lambda row: {"sub_label": "new"})
    assert "2 earlier scores" in text(page_of(store), "outdated")


def test_cards_keep_what_tells_names_apart_and_hold_them_whole(store):
    def renamed(row):
        scan = row["id"].rpartition("/")[2].removesuffix(".off")
        return {
            "id": f"scans/{scan}/google_16k/textured.obj",
            "label": f"Furniture > Living room > Everything > {row['label']}",
        }

    edit(store.shapes, "shapes", renamed)
    vnn.evaluate(store.root.uri, protocol="modelnet-mvcnn")
    page = page_of(store)
    for card in (cards := page.xpath("//*[@id='typical' or @id='catalogs']//figure")):
        name = card.get("title")
        assert name.split("/")[1] in "".join(card.xpath(".//summary//text()"))
        assert name in card.text_content()
    assert len(cards) > 22
    shown = page.xpath("//*[@id='classes']//summary//text()")
    assert {label.rpartition(" ")[2] for label in shown} >= {"chair", "table"}


@pytest.mark.parametrize(("labelled", "true"), [(4, 4), (3, 30), (30, 3), (30, 30)])
def test_a_wrong_label_is_doubted_in_a_class_of_any_size(labelled, true):
    shapes = [(f"nut {n}", "nut") for n in range(labelled)]
    shapes += [(f"bolt {n}", "bolt") for n in range(true)] + [("bolt by mistake", "nut")]
    shapes += [(f"gear {n}", "gear") for n in range(5)]
    strips = {}
    for name, label in shapes:
        others = [shape for shape in shapes if shape[0] != name]
        others.sort(key=lambda shape: shape[0][:3] != name[:3])
        strips[name] = Strip(name, label, 1, others[:STRIP_LENGTH])
    doubts = doubtful(guesses_by_neighbours(strips))
    assert [(doubt.id, doubt.guess) for doubt in doubts] == [("bolt by mistake", "bolt")]


def test_sizes_poses_parts_and_what_was_left_out_are_shown(store):
    def with_a_part(row):
        part = {"part": "bolt", "count": 6, "look": row["look"], "size_mm": [37.0, 15.0, 10.5]}
        return {"parts": [part], "left_out": ["a floor (Plane)"], "size_assumed": False}

    first, second, third, *_ = (row["id"] for row in store.shapes.rows("shapes"))
    changes = {second: {"up": "any"}, third: {"up": "y", "given_up": None, "declared_up": "y"}}
    edit(
        store.shapes,
        "shapes",
        lambda row: with_a_part(row) if row["id"] == first else changes.get(row["id"], {}),
    )
    page = page_of(store)
    catalogs = text(page, "catalogs")
    assert "62 with z up, as given" in catalogs
    assert "1 stood up by its own shape" in catalogs
    assert "1 with y up, as the file declares" in catalogs
    assert "assumed for 63 shapes" in catalogs
    [part] = page.find_class("parts")[0]
    assert "6 in" in part.text_content()
    assert part.find_class("size")[0].text_content() == "37\xd715\xd710.5 mm"
    assert f"a floor · 1 {first}" in text(page, "left-out")


def test_a_score_of_photos_holds_until_they_change(store):
    add_catalog(store, "snaps", store.shapes.rows("shapes"))
    save_catalog(store, replace(read_catalogs(store)["snaps"], kind="photos"))
    model = open_model(store, require_release(store).model)
    sides = (in_split(readable_shapes(store, [name]), "test") for name in ("snaps", "shapes"))
    asked = Evaluation("mi3dor", "shapes", "test", model.id, "photo", reranked=True)
    name = named(asked, *sides, "the matcher's key").evaluation
    assert Validity(store).objection(name, asked, model) is None
    edit(store.shapes, "snaps", lambda row: {"label": "lamp"})
    assert "have changed" in Validity(store).objection(name, asked, model)
