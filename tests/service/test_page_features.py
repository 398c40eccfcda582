"""Verdicts, filters, relatives, differences, sketches and CSV, in a browser."""

import csv
import io

import numpy as np
import trimesh
from PIL import Image
from playwright.sync_api import expect

from tests.service.browsers import card, choose, control, expect_hits
from tests.service.conftest import bracket, new_shape


def test_cards_show_colour_size_and_verdict(page, server):
    page.goto(f"{server.url}/#catalog=kit")
    pixels = server.picture(card(page, "G-0").locator("img").get_attribute("src"))
    assert np.ptp(pixels, axis=2).max() > 30
    choose(page, "mine.stl", bracket().export(file_type="stl"))
    expect(page.locator(".card .verdict")).to_have_text(["Same"])
    expect(page.locator(".card .size").first).to_have_text("60 × 30 × 25 mm")  # noqa: RUF001
    expect(page.locator("#notes")).to_have_text("1 stored model is the same.")
    control(page, "File’s unit").select_option("cm")  # noqa: RUF001
    expect(page.locator(".card .verdict")).to_have_text(["Rescaled × 0.1"])  # noqa: RUF001
    choose(page, "other.off", new_shape("airplane"))
    expect(page.locator("#notes")).to_contain_text("Nothing matches")
    expect(page.locator(".card .verdict")).to_have_count(0)


def test_a_revised_part_shows_what_changed_in_two_actions(page, server):
    boss = trimesh.creation.box(bounds=[[40, 10, 5], [50, 20, 12]])
    page.goto(f"{server.url}/#catalog=kit")
    choose(page, "revised.stl", (bracket() + boss).export(file_type="stl"))
    page.get_by_role("button", name="Compare with bracket").click()
    differences = page.locator("#differences")
    expect(differences).to_contain_text("Different it cannot stand in for the query")
    expect(differences).to_contain_text("Largest deviation 7 mm")
    expect(differences.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    shot = Image.open(io.BytesIO(differences.locator("img").first.screenshot())).convert("RGB")
    red, green, _ = np.asarray(shot, int).T
    half = len(red) // 2
    assert (red > green + 60)[:half].sum() > 100
    assert not (red > green + 60)[half:].any()


def test_filters_have_counts_and_ranges(page, server):
    page.goto(f"{server.url}/#catalog=kit")
    expect(control(page, "Format")).to_contain_text("stl (1)")
    page.get_by_role("button", name="More filters").click()
    expect(control(page, "Material")).to_contain_text("brass, polished (42)")
    control(page, "Material").select_option("brass, polished")
    expect(page.get_by_role("status")).to_have_text("42 shapes")
    expect(control(page, "Format").locator("option")).to_have_text(["All", "off (42)"])
    control(page, "Material, or").select_option("steel")
    expect(page.get_by_role("status")).to_have_text("43 shapes")
    control(page, "Material, or").first.select_option("")
    expect(page.get_by_role("status")).to_have_text("42 shapes")
    control(page, "Price, to").fill("9,5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("5 shapes")
    page.get_by_role("button", name="Clear filters").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("All shapes")
    control(page, "Length, mm, from").fill("6cm")
    page.keyboard.press("Tab")
    page.keyboard.type("60")
    page.keyboard.press("Enter")
    expect(page.locator(".card .name")).to_have_text(["bracket.stl", "bracket.ply"])


def test_a_shape_leads_to_its_other_files_parts_and_assemblies(page, server):
    page.goto(f"{server.url}/#open=P-100")
    facts, name = page.locator("#facts"), page.locator("#viewer-name")
    expect(facts).to_contain_text("materialsteel")
    facts.get_by_role("button", name="bracket.ply").click()
    expect(facts).to_contain_text("IdP-101")

    page.goto(f"{server.url}/#open=plate")
    expect(facts.locator("li")).to_contain_text(["× 9"])  # noqa: RUF001
    part = facts.get_by_role("button").text_content()
    facts.get_by_role("button").click()
    expect(name).to_have_text(part)
    page.get_by_role("button", name="More like this").click()
    expect(page.locator("#relations")).to_contain_text("Used in 1 file")
    page.locator("#relations").get_by_role("button", name="plate").click()
    expect(name).to_have_text("print_plate_a.3mf")


def test_words_are_added_to_a_shape_and_results_are_saved(page, server):
    page.goto(f"{server.url}/#like=G-0&catalog=kit")
    expect(page.get_by_role("status")).to_have_text("48 results, best first.")
    control(page, "Words to add").fill("brass")
    page.keyboard.press("Enter")
    reply = server.get("/api/search/shape", id="G-0", words="brass", catalog="kit", k=48).json()
    assert reply["kind"] == "mixed"
    expect_hits(page, reply["results"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == [hit["id"] for hit in reply["results"]]
    assert rows[0]["material"] == "brass, polished"


def test_words_that_name_nothing_say_so(page, server):
    page.goto(f"{server.url}/#words=qwxzy&catalog=kit")
    expect(page.locator("#notice")).to_contain_text("Nothing matches")


def test_a_sketch_is_searched_as_a_picture(page, server):
    page.goto(server.url)
    page.get_by_role("button", name="Sketch").click()
    expect(page.get_by_role("button", name="Search by sketch")).to_be_disabled()
    box = page.locator("#pad").bounding_box()
    table, slip = [(150, 380), (150, 200), (480, 200), (480, 380)], [(10, 10), (60, 60)]
    for (x, y), *rest in (table, slip):
        page.mouse.move(box["x"] + x, box["y"] + y)
        page.mouse.down()
        for x, y in rest:
            page.mouse.move(box["x"] + x, box["y"] + y)
        page.mouse.up()
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Search by sketch").click()
    expect(page.get_by_role("status")).to_contain_text("results, best first.")
    path = page.locator("#query-picture").get_attribute("src")
    ink = server.picture(path)[..., 0] < 128
    assert ink.any()
    assert not ink[: len(ink) // 4].any()
    found = server.post("/api/search/photo", server.get(path).content, k=48)
    expect_hits(page, found.json()["results"])
