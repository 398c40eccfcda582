"""A real headless Chromium, and what the page's tests do in it."""

import shutil

import pytest
from playwright.sync_api import expect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


def launch(playwright):
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    return playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])


def choose(page, name, data):
    expect(page.get_by_role("button", name="Drop or choose")).to_be_visible()
    page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": data})


def drop(page, *paths):
    """Real files and folders, as from a file manager."""
    expect(page.get_by_role("button", name="Drop or choose")).to_be_visible()
    tools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        tools.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def expect_hits(page, hits):
    """The grid shows these names and scores in order, and its first picture has loaded."""
    assert hits
    expect(page.locator(".card .name")).to_have_text([hit["part"] or hit["name"] for hit in hits])
    scores = [float(score) for score in page.locator(".card .score").all_text_contents()]
    assert scores == pytest.approx([hit["score"] for hit in hits], abs=6e-4)
    expect(page.locator(".card img").first).not_to_have_js_property("naturalWidth", 0)


def card(page, shape_id):
    return page.locator("#grid").get_by_title(shape_id, exact=True).first


def control(page, name):
    return page.get_by_label(name, exact=True)
