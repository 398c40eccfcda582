"""Searching and browsing on the page, in a real headless Chromium."""

from playwright.sync_api import expect

import vnn
from tests.service.browsers import choose, control, expect_hits
from tests.service.conftest import HTML, HTML_ID, ORDINARY, TOKEN, new_shape
from tests.service.servers import serving
from vnn_core.store.store import Store


def test_search_by_a_dropped_mesh_then_change_its_axis_and_filter(page, server, store, tmp_path):
    (file := tmp_path / "mine.off").write_bytes(new_shape("table"))
    page.goto(server.url)
    expect(page.locator(".card")).to_have_count(48)
    make_drag = """text => {
        const dragged = new DataTransfer();
        dragged.items.add(new File([text], "mine.off"));
        return dragged;
    }"""
    drag = {"dataTransfer": page.evaluate_handle(make_drag, file.read_text())}
    page.dispatch_event("main", "dragover", drag)
    expect(page.get_by_text("Drop to search")).to_be_visible()
    page.dispatch_event("#drop", "drop", drag)
    searcher = vnn.Searcher(store)
    expect_hits(page, searcher.search(file, k=48))
    control(page, "Up axis").select_option("x")
    control(page, "Label").select_option("chair")
    expect_hits(page, searcher.search(file, k=48, up="x", label="chair"))


def test_search_by_photo(page, server, store):
    photo = ORDINARY / "photos" / "plain.JPG"
    page.goto(server.url)
    choose(page, photo.name, photo.read_bytes())
    expect_hits(page, vnn.Searcher(store).search(photo, k=48))
    expect(page.locator("#query-picture")).not_to_have_js_property("naturalWidth", 0)
    expect(control(page, "Up axis")).to_be_hidden()


def test_search_by_words_survives_a_reload(page, server):
    page.goto(server.url)
    page.get_by_label("Name or describe a shape").fill("a lamp & its shade")
    page.keyboard.press("Enter")
    hits = server.get("/api/search/text", words="a lamp & its shade", k=48).json()["results"]
    assert hits[0]["label"] == "lamp"
    expect_hits(page, hits)
    page.reload()
    expect_hits(page, hits)


def test_turn_download_and_more_like_this_by_keyboard(page, server, store, catalog):
    page.goto(f"{server.url}/#catalog=shapes&label=table")
    expect(page.locator(".card")).to_have_count(16)
    shape = page.locator(".card").first.get_attribute("title")
    page.get_by_role("button", name="More filters").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#views img")).to_have_count(12)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#views img:visible")).to_have_attribute("alt", "View 3")

    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.path().read_bytes() == (catalog / shape).read_bytes()
    assert download.value.suggested_filename == (catalog / shape).name

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect_hits(page, vnn.Searcher(store).search(shape, 48, "shapes", "table"))
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("table")


def test_a_broken_upload_shows_its_cause_and_the_next_one_works(page, server):
    page.goto(server.url)
    choose(page, "cut.off", (ORDINARY / "refuse" / "truncated.off").read_bytes())
    expect(page.locator("#notice")).to_contain_text("truncated")
    expect(page.locator("#grid li")).to_have_count(0)
    choose(page, "whole.off", new_shape("chair"))
    expect(page.get_by_role("status")).to_have_text("48 results, best first.")
    expect(page.locator("#notice")).to_be_hidden()


def test_markup_in_labels_and_names_stays_text_and_fits_a_phone(page, server):
    def expect_plain_and_narrow():
        assert page.locator("img[src=x], b").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 340

    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(server.url)
    control(page, "Label").select_option(HTML)
    expect(page.locator(".card .label")).to_have_text([f"{HTML} · awkward"])
    expect(page.get_by_role("heading", level=1)).to_have_text(HTML)
    page.locator(".card").click()
    expect(page.get_by_role("dialog")).to_contain_text(HTML_ID)
    expect_plain_and_narrow()
    page.get_by_role("button", name="More like this").click()
    expect(page.get_by_role("status")).to_have_text("1 result, best first.")
    choose(page, f"{HTML}.off", b"")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Like {HTML}.off")
    expect_plain_and_narrow()
    page.get_by_role("link", name="Failed files").click()
    expect(page.locator("td")).to_have_text(
        [f"chair/{HTML}.stl", "awkward", "an HTML page, not a model"]
    )
    expect_plain_and_narrow()


def test_loading_outage_more_and_no_match(page, server):
    held = []
    page.route("**/api/shapes?*", lambda route: held.append(route), times=1)
    page.goto(server.url)
    expect(page.get_by_role("status")).to_have_text("Loading…")
    expect(page.locator("#grid")).to_have_attribute("aria-busy", "true")
    while not held:
        page.wait_for_timeout(20)
    held[0].abort()
    expect(page.locator("#notice")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".card")).to_have_count(96)
    control(page, "Label").select_option("table")
    control(page, "Catalog").select_option("awkward")
    expect(page.locator("#notice")).to_contain_text("No shapes here")


def test_an_empty_store_says_what_to_do(page, tmp_path):
    Store.open(tmp_path, create=True)
    with serving(tmp_path) as server:
        page.goto(server.url)
        expect(page.locator("#notice")).to_contain_text("vnn embed")


def test_sign_in_with_the_token(page, strict_server):
    page.goto(strict_server.url)
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("missing or wrong")
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    expect(page.locator(".card img").first).not_to_have_js_property("naturalWidth", 0)
    choose(page, "huge.stl", bytes(5_000_001))
    expect(page.locator("#notice")).to_contain_text("over the upload limit")
