import base64
import io

import lxml.html
import numpy as np
import pytest
from PIL import Image, ImageDraw

import vnn
from tests.reports.pages import edit, page_of, text
from vnn.pipelines.report import refresh_report, report
from vnn.pipelines.runtime.runs import stage
from vnn_core.errors import VnnError
from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.reports import mistakes
from vnn_core.reports.charts import HEIGHT, WIDTH, line_chart
from vnn_core.reports.sheet import CELL_HEIGHT, CELL_WIDTH, MARGIN, contact_sheet
from vnn_core.reports.thumbnails import SIZE, Thumbnails
from vnn_core.reports.validity import Validity
from vnn_core.searcher import Searcher
from vnn_core.store.arrays import read_features
from vnn_core.store.registry import load_model, model_row, save_model
from vnn_core.store.releases import require_release
from vnn_core.store.store import Store

MARKUP = "<script>alert(1)</script>\"'><img src=x onerror=alert(2)>{{ 7 * 7 }}"


def add_untrained_model(store):
    current = require_release(store).model
    refs = list(store.features.locate(None).values())
    model = Model.untrained(load_model(store, current).spec, read_features(store, refs))
    save_model(
        store, "0" * 16, model, Recipe.model_validate_json(model_row(store, current)["recipe"])
    )
    return "0" * 16


def test_the_page_holds_the_stored_figures_and_loads_nothing(store):
    page, scored = page_of(store), vnn.evaluate(store.root.uri, protocol="modelnet-mvcnn")
    first = [cell.text_content() for cell in page.xpath("//*[@id='scores']//tr[2]/td")]
    assert first[:6] == ["shapes", "test", "modelnet-mvcnn", "search, re-ranked", "16", "16"]
    assert f"mAP {scored.metrics['mAP']:.4f}" in first[6]
    assert sum(map(int, page.xpath("//*[@id='confusion']//td/text()"))) == scored.queries
    assert len(page.xpath("//*[@id='curves']//polyline")) == 2
    assert page.xpath("//*[@id='training']//polyline")
    assert "render" in text(page, "time")
    assert not page.xpath("//script | //link | //*[@href]")
    for source in page.xpath("//@src"):
        data = base64.b64decode(source.removeprefix("data:image/webp;base64,"), validate=True)
        assert np.asarray(Image.open(io.BytesIO(data))).min() < 230


def test_strips_mark_exactly_the_misses(store):
    def upside_down(row):
        return {name: row[name][::-1] for name in ("neighbour_ids", "neighbour_labels")}

    path = "//*[@id='typical']//*[@class='strip']"
    good = page_of(store).xpath(path)
    edit(
        store.rankings,
        vnn.evaluate(store.root.uri, protocol="modelnet-mvcnn").evaluation,
        upside_down,
    )
    bad = page_of(store).xpath(path)
    assert not any("miss" in strip[-1].classes for strip in good)
    assert [len(strip) for strip in bad] == [11] * 4
    for query, *results in good + bad:
        assert query.get("title") not in [result.get("title") for result in results]
        label = query.get("title").split("/")[0]
        for result in results:
            assert ("miss" in result.classes) == (result.get("title").split("/")[0] != label)


def test_a_wrong_label_is_doubted(store, monkeypatch):
    monkeypatch.setattr(mistakes, "MIN_DOUBT", 0.3)  # the tiny model is never very sure
    victim = next(row["id"] for row in store.shapes.rows() if "chair/train" in row["id"])
    edit(store.shapes, "shapes", lambda row: {"label": "table"} if row["id"] == victim else {})
    [doubt] = page_of(store).xpath("//*[@id='doubtful']//figure[@title=$id]", id=victim)
    assert "labelled table" in doubt.text_content()
    assert "% for chair" in doubt.text_content()


def test_a_large_catalog_of_markup_gives_a_small_page_of_text(store, monkeypatch):
    monkeypatch.setattr(Validity, "objection", lambda *_: None)  # the scores below are made up
    labels = [f"{MARKUP} {number}" for number in range(300)]
    shapes, rng = store.shapes.rows(), np.random.default_rng(0)
    many = [
        shapes[row % len(shapes)] | {"id": f"{row}{MARKUP}", "label": labels[row % 300]}
        for row in range(3000)
    ]
    refused = [
        {"catalog": "shapes", "id": f"{MARKUP}{row}", "status": "refused", "error": MARKUP * 99}
        for row in range(500)
    ]
    store.shapes.replace("shapes", many + refused)
    for name in set(store.metrics.read()["evaluation"].to_pylist()):
        whole = [row for row in store.metrics.rows(name) if row["label"] is None]
        store.metrics.replace(name, [row | {"label": x} for x in [None, *labels] for row in whole])
        rankings = [
            {"evaluation": name, "id": shape["id"], "label": shape["label"], "score": rng.random()}
            | {f"neighbour_{c}s": [many[row][c] for row in rows] for c in ("id", "label")}
            for shape, rows in zip(many, rng.integers(3000, size=(3000, 12)), strict=True)
        ]
        store.rankings.replace(name, rankings)

    page = page_of(store)
    assert not page.xpath("//script | //*[@onerror]")
    for section in ("classes", "confusion", "worst", "refused"):
        assert MARKUP in text(page, section)
    assert "500 not read" in text(page, "refused")
    assert len(lxml.html.tostring(page)) < 1_000_000


def test_two_models_are_compared_once_both_are_scored(store):
    other = add_untrained_model(store)
    with pytest.raises(VnnError, match=f"vnn evaluate --model {other}"):
        page_of(store, compare=other)
    with pytest.raises(VnnError, match="with itself"):
        page_of(store, compare=require_release(store).model)
    scored = vnn.evaluate(store.root.uri, model=other, protocol="modelnet-mvcnn")

    page = page_of(store, compare=other)
    assert page.xpath("//*[@id='scores']//td[1]//text()") == ["A", "B"]
    assert f"{scored.metrics['mAP']:.4f}" in page.xpath("//*[@id='scores']//tr[3]//b/text()")
    assert len(page.xpath("//*[@id='classes']//i")) == 8

    alone = page_of(store, model=other)
    assert "untrained" in alone.text_content()
    assert "first results agree on" in text(alone, "confusion")
    assert not alone.xpath("//*[@id='training']")


def test_a_store_with_no_labels_and_no_model_shows_its_shapes(cluster, catalog, location):
    vnn.render(str(catalog / "chair" / "test"), location.uri, up="z", preset="tiny")
    report(location.uri)
    page = lxml.html.fromstring((location / "reports" / "report.html").read_bytes())
    assert "Nothing has been scored" in text(page, "scores")
    assert "4 shapes · no labels" in text(page, "catalogs")
    assert len(page.xpath("//img")) == 4


def test_a_run_rewrites_its_report_only_after_a_change(store):
    @stage
    def refresh(run, store):
        refresh_report(run)
        return (Store.open(store).root / "reports" / "report.html").entry().stamp

    first = refresh(store.root.uri)
    assert refresh(store.root.uri) == first
    edit(store.shapes, "shapes", lambda row: {"sub_label": "new"})
    assert refresh(store.root.uri) != first


@pytest.mark.parametrize("seed", range(20))
def test_a_chart_keeps_every_point_on_its_plot(seed):
    rng = np.random.default_rng(seed)
    values = rng.random(rng.choice([1, 2, 30, 900])) * 10.0 ** rng.integers(-3, 4) + seed % 2
    chart = line_chart("loss", "epoch", {"train": [*enumerate(values, 1), (999, np.nan)]})
    points = np.array([point.split(",") for point in chart.lines["train"].split()], float)
    assert len(points) == min(len(values), 200)
    assert ((points >= 0) & (points <= [WIDTH, HEIGHT])).all()
    assert 2 <= len(chart.y_ticks) <= 8


def test_a_sheet_draws_each_query_beside_its_results(trained_store, catalog, tmp_path):
    searcher, stored = Searcher(trained_store), "chair/test/chair_0004.off"
    hits = searcher.search(stored, k=12)
    Image.new("RGB", (30, 20), "red").save(tmp_path / "photo.png")
    queries = [stored, str(catalog / stored), str(tmp_path / "photo.png"), "a chair 椅子\n" * 9]
    sheet = Image.open(io.BytesIO(contact_sheet(searcher, dict.fromkeys(queries, hits), up="z")))

    def cell(line, left):
        top = line * CELL_HEIGHT + MARGIN
        return np.asarray(sheet.crop((left, top, left + SIZE, top + SIZE)), float)

    def thumbnail(shape_id):
        return np.asarray(Thumbnails(searcher.store).image("shapes", shape_id).convert("RGB"))

    assert sheet.height == 8 * CELL_HEIGHT
    assert (cell(0, MARGIN) == thumbnail(stored)).all()
    assert (cell(1, 2 * CELL_WIDTH + 2 * MARGIN) == thumbnail(hits[11]["id"])).all()
    assert np.abs(cell(2, MARGIN) - thumbnail(stored)).mean() < 10
    assert (cell(4, MARGIN) == [255, 0, 0]).all()
    with pytest.raises(VnnError, match="a sheet holds"):
        contact_sheet(searcher, {stored: hits * 100})


def test_a_sheet_keeps_what_tells_names_and_labels_apart(trained_store, monkeypatch):
    searcher, stored, written = Searcher(trained_store), "chair/test/chair_0004.off", []
    ids = [
        'SKU-4/12"',
        "scans/banana/google_16k/textured.obj",
        "scans/pear/google_16k/textured.obj",
    ]
    labels = [f"Furniture > Living room > Seating > {end}" for end in ("Sofas", "Stools", "Poufs")]
    hits = [
        hit | {"id": name, "name": name.rpartition("/")[2], "label": label}
        for hit, name, label in zip(searcher.search(stored, k=3), ids, labels, strict=True)
    ]
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, at, text, *how: written.append(text))
    contact_sheet(searcher, {stored: hits})
    for telling in ('SKU-4/12"', "banana", "pear", "Sofas", "Stools", "Poufs"):
        assert sum(telling in line for line in written) == 1
