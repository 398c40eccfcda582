"""Addresses, history, several files at once and a store that changes, in a browser."""

import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import vnn
from tests.service.browsers import card, choose, control, drop, expect_hits
from tests.service.conftest import ORDINARY, new_shape
from tests.service.servers import wait_for
from vnn_core.store.releases import require_release
from vnn_core.store.store import Store
from vnn_core.synthetic import make_shape

PHOTO = ORDINARY / "photos" / "plain.JPG"


@pytest.mark.parametrize("name", ["mine.off", PHOTO.name])
def test_an_uploads_address_gives_the_same_results_elsewhere(page, server, name):
    page.goto(server.url)
    data = PHOTO.read_bytes() if name == PHOTO.name else new_shape("lamp", 3)
    choose(page, name, data)
    route, named = ("photo", {}) if name == PHOTO.name else ("mesh", {"name": name})
    hits = server.post(f"/api/search/{route}", data, k=48, **named).json()["results"]
    expect_hits(page, hits)
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect_hits(page, hits)
    expect(page.locator("#about-query")).to_contain_text("This address works until")
    expect(page.locator("#query-picture")).not_to_have_js_property("naturalWidth", 0)


def test_an_upload_that_is_no_longer_kept_says_so(page, server):
    page.goto(f"{server.url}/#upload=gone")
    expect(page.locator("#notice")).to_contain_text("no longer kept: choose the file again")


def test_back_returns_to_the_same_place(page, server):
    page.goto(server.url)
    for shown in (48, 96, 144):
        expect(page.locator(".card")).to_have_count(shown)
        page.get_by_role("button", name="Show more").click()
    total = server.get("/api/shapes").json()["total"]
    expect(page.locator(".card")).to_have_count(total)
    chosen = page.locator(".card").nth(150)
    chosen.click()
    name, scroll = chosen.locator(".name").text_content(), page.evaluate("scrollY")
    page.get_by_role("button", name="More like this").click()
    expect(page.get_by_role("status")).to_have_text("48 results, best first.")
    assert page.evaluate("scrollY") == 0 < scroll

    page.evaluate("history.back()")
    expect(page.get_by_role("dialog")).to_contain_text(name)
    expect(page.locator(".card")).to_have_count(total)
    assert page.evaluate("scrollY") == scroll
    page.evaluate("history.back()")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(chosen).to_be_focused()
    assert page.evaluate("scrollY") == scroll


def test_an_open_shape_has_an_address_and_a_title(page, server):
    page.goto(f"{server.url}/#label=table")
    expect(page).to_have_title("table · vnn")
    card(page, "table/train/table_0002.off").click()
    expect(page).to_have_title("table_0002.off · vnn")
    address = page.url
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{server.url}/#label=table")
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#views img")).to_have_count(12)
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(f"{server.url}/#label=table")
    expect(page).to_have_title("table · vnn")


def test_a_dropped_folder_is_searched_or_gets_its_cause(page, server, tmp_path):
    (folder := tmp_path / "things").mkdir()
    page.goto(server.url)
    drop(page, folder)
    expect(page.locator("#notice")).to_contain_text("this folder holds no model and no photo")
    (folder / "deep").mkdir()
    for name in ("gltf_external.gltf", "gltf_external.bin"):
        shutil.copy(ORDINARY / "same" / name, folder / "deep")
    drop(page, folder)
    expect(page.locator(".card .name").first).to_have_text("gltf_external.gltf")
    (folder / "lamp.off").write_bytes(new_shape("lamp"))
    drop(page, folder)
    page.get_by_role("button", name="things/lamp.off").click()
    expect(page.locator(".card .name").first).to_have_text("lamp.off")
    for number in range(200):
        (folder / f"{number}.stl").touch()
    drop(page, folder)
    expect(page.locator("#notice")).to_contain_text("over 200 files: drop one model")


def test_a_file_that_is_saved_again_still_filters_and_else_gets_its_cause(page, server, tmp_path):
    (file := tmp_path / "mine.off").write_bytes(new_shape("table"))
    page.goto(server.url)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Drop or choose").click()
    chooser.value.set_files(file)
    expect(page.get_by_role("status")).to_have_text("48 results, best first.")
    file.write_bytes(new_shape("mug"))
    os.utime(file, (0, 1e9))
    control(page, "Label").select_option("table")
    expect(page.get_by_role("status")).to_have_text("16 results, best first.")
    control(page, "Up axis").select_option("y")
    expect(page.locator("#notice")).to_contain_text("changed or moved since it was chosen")


def test_a_model_is_found_among_the_files_that_are_dropped_with_it(page, server, tmp_path):
    vertices, faces = make_shape("mug", np.random.default_rng(5))
    lines = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in faces + 1]
    (obj := tmp_path / "apple.obj").write_text("\n".join(["mtllib apple.mtl", "usemtl a", *lines]))
    (mtl := tmp_path / "apple.mtl").write_text("newmtl a\nKd 1 0 0\n")
    page.goto(server.url)
    drop(page, mtl, PHOTO, obj)
    expect(page.get_by_role("status")).to_have_text("48 results, best first.")
    expect(page.get_by_role("heading", level=1)).to_have_text("Like apple.obj")
    pixels = server.picture(page.locator("#query-picture").get_attribute("src"))
    assert (pixels[..., 0] > pixels[..., 1] + 100).sum() > 1000

    drop(page, *(ORDINARY / "same" / f"gltf_external.{end}" for end in ("bin", "gltf")))
    expect(page.locator(".card .name").first).to_have_text("gltf_external.gltf")


def test_results_go_on_and_a_filter_keeps_typed_words(page, server):
    page.goto(f"{server.url}/#like=lamp/lamp.off")
    page.get_by_role("button", name="Show more").click()
    expect_hits(page, server.get("/api/search/shape", id="lamp/lamp.off", k=96).json()["results"])
    page.get_by_role("link", name="Clear search").click()
    expect(page.get_by_role("status")).to_contain_text("shapes")
    control(page, "Name or describe a shape").fill("bracket")
    control(page, "Catalog").select_option("kit")
    expect(page.get_by_role("heading", level=1)).to_have_text("“bracket”")
    expect(control(page, "Name or describe a shape")).to_have_value("bracket")


def test_arrows_wrap_round_and_close_stays_in_view_on_a_phone_on_its_side(page, server):
    page.set_viewport_size({"width": 667, "height": 320})
    page.goto(f"{server.url}/#open=P-100")
    expect(page.locator("#views img")).to_have_count(12)
    for key, view in (("Left", 1), ("Left", 12), ("Right", 1)):
        page.keyboard.press(f"Arrow{key}")
        expect(page.locator("#views img:visible")).to_have_attribute("alt", f"View {view}")
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    page.locator("#facts dd").last.scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)


def test_the_api_is_laid_out_for_people(page, server):
    page.goto(server.url)
    page.get_by_role("link", name="API").click()
    expect(page).to_have_title("HTTP API · vnn")
    routes = server.get("/openapi.json").json()["paths"]
    expect(page.locator("#routes summary > code")).to_have_text(list(map(re.compile, routes)))
    page.get_by_text("POST /api/search/mesh").click()
    expect(page.locator("details[open]")).to_contain_text("The file's name, for its format")


def test_show_more_after_a_catalog_is_added(page, server, store, tmp_path):
    page.goto(server.url)
    expect(page.locator(".card")).to_have_count(48)
    for seed in range(3):
        (tmp_path / f"new{seed}.off").write_bytes(new_shape("bottle", seed))
    vnn.embed(str(tmp_path), str(store), catalog="added", up="z")
    release = require_release(Store.open(store)).release
    wait_for(lambda: server.get("/health").json()["release"] == release)
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("status")).to_contain_text("the catalogs have changed")
    shapes = server.get("/api/shapes", limit=96).json()["shapes"]
    expect(page.locator(".card .name")).to_have_text([shape["name"] for shape in shapes])
    expect(control(page, "Catalog")).to_contain_text("added (3)")
