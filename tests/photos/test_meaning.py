"""Colour, languages, and scores that mean the same for every query."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

import vnn
from tests.stages.helpers import new_shape
from vnn_core.meshes.reading import read_mesh
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import unit
from vnn_core.photos.calibration import in_order_of, of_words
from vnn_core.photos.fitting import fit_matcher
from vnn_core.photos.matcher import Gallery, Matcher
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views
from vnn_core.search.fusion import _fused
from vnn_core.searcher import Searcher

COLOURS = {"red": "200 30 30", "green": "30 160 50", "blue": "30 60 200"}


def painted_mug(colour):
    mesh = read_mesh(new_shape("mug", 0), "mug.off")
    header = f"""ply
format ascii 1.0
element vertex {len(mesh.vertices)}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face {len(mesh.faces)}
property list uchar int vertex_indices
end_header
"""
    vertices = (f"{x} {y} {z} {COLOURS[colour]}\n" for x, y, z in mesh.vertices)
    return "".join([header, *vertices, *(f"3 {a} {b} {c}\n" for a, b, c in mesh.faces)]).encode()


def picture_of(colour):
    mesh = read_mesh(painted_mug(colour), "mug.ply")
    [view] = render_views(mesh, RenderRecipe(colour=True), "z", [2])
    Image.fromarray(view).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_colour_tells_one_geometry_apart_and_outlives_a_vacuum(multimodal_store, tmp_path):
    store = str(shutil.copytree(multimodal_store, tmp_path / "store"))
    (source := tmp_path / "mugs").mkdir()
    for step in ({"a.ply": "red", "b.ply": "green"}, {"b.ply": "blue"}):
        for name, colour in step.items():
            (source / name).write_bytes(painted_mug(colour))
        vnn.embed(str(source), store, up="z", multimodal=True)
    vnn.vacuum(store, keep_hours=0)
    assert vnn.embed(str(source), store).counts["encoded"] == 0
    searcher = Searcher(store)
    for name, colour in ("a.ply", "red"), ("b.ply", "blue"):
        assert searcher.search_text(f"{colour} cup")[0]["id"] == name
        assert searcher.photo_hits(picture_of(colour), 1)[0]["id"] == name


@pytest.fixture(scope="module")
def searcher(multimodal_store):
    return Searcher(multimodal_store)


@pytest.mark.parametrize("words", ["Stuhl", "椅子", "SILLA"])
def test_words_come_in_many_languages(searcher, words):
    results = searcher.search_text(words, 3)
    assert [hit["label"] for hit in results] == ["chair"] * 3
    assert results.good_match


def test_a_query_that_nothing_fits_says_so(searcher, photos):
    noise = np.random.default_rng(0).integers(0, 255, (8, 8, 3), "u1")
    Image.fromarray(noise).resize((224, 224)).save(file := io.BytesIO(), "PNG")
    poor = [
        *map(searcher.search_text, ["asdfgh", "banana"]),
        searcher.photo_hits(file.getvalue(), 3),
    ]
    good = [searcher.search_text("a seat"), searcher.search(photos / "Mug/test/3.jpg")]
    assert [results.good_match for results in poor + good] == [False] * 3 + [True] * 2
    assert searcher.search_text("a seat", label="airplane").good_match is False


@pytest.mark.parametrize("count", [1, 2, 40])
def test_the_scores_of_words_do_not_depend_on_the_other_shapes(count):
    rng = np.random.default_rng(count)
    views, words = unit(rng.normal(size=(count, 3, 96)) + 1), unit(rng.normal(size=96))
    matcher = Matcher(PhotoConfig(), fit_matcher(PhotoConfig(), (), views, None, False), {})
    gallery = Gallery(np.arange(count), {"meanings": matcher.meanings(views)})
    alone = of_words(views.mean(1) @ words)
    assert sorted(matcher.text_scores(words, gallery)) == pytest.approx(sorted(alone), abs=1e-3)


def test_equal_fits_keep_the_order_of_the_scores():
    scores = np.random.default_rng(0).normal(size=5000)
    assert (in_order_of(scores, np.ones(5000)).argsort() == scores.argsort()).all()


def test_a_poor_name_and_a_poor_meaning_make_no_good_match():
    for name, meaning in np.random.default_rng(0).random((200, 2)):
        assert (_fused(name, meaning) >= 0.5) == (max(name, meaning) >= 0.5)
        assert _fused(name, meaning) >= name
