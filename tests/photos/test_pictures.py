import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.stages.helpers import new_shape
from vnn_core.catalogs.scanning import scan_photos
from vnn_core.errors import Refused, VnnError
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.pictures import read_picture
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

ORDINARY = Path(__file__).parents[1] / "data/ordinary"
with (ORDINARY / "cases.csv").open(encoding="utf-8") as cases:
    FILES = [row[0] for row in csv.reader(cases) if row[0].startswith("photos/")]


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def grey(picture):
    return np.asarray(Image.fromarray(picture).convert("L"), float)


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_a_photo_gives_the_same_picture(name):
    data = (ORDINARY / name).read_bytes()
    if "refuse/" in name:
        with pytest.raises(Refused):
            read_picture(data)
    else:
        clean = read_picture((ORDINARY / "photos/clean.png").read_bytes())
        assert abs(grey(read_picture(data)) - grey(clean)).mean() < 4


@pytest.mark.parametrize("backdrop", ["white", "black", "navy"])
@pytest.mark.parametrize("label", ["chair", "airplane"])
def test_an_object_on_a_plain_backdrop_is_framed_as_its_view(label, backdrop):
    mesh = read_mesh(new_shape(label, 0), "x.off")
    [view], [large] = (render_views(mesh, RenderRecipe(size=s), "z", [1]) for s in (224, 500))
    photo = Image.new("RGB", (850, 600), backdrop)
    photo.paste(Image.fromarray(large), (300, 20), Image.fromarray(large < 250))
    assert abs(grey(read_picture(png(photo))) - view).mean() < 3


@pytest.mark.parametrize("size", [(1, 2), (2, 3000), (3000, 2), (40, 40)])
def test_odd_pictures_still_give_a_square(size):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).point((0, 0), "black")
    assert read_picture(png(image)).shape == (224, 224, 3)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["bed/1.jpg", "car/2.HEIC"], [("bed", None), ("car", None)]),
        (["bed/test/1.jpg", "car/train/2.jpg"], [("bed", "test"), ("car", "train")]),
        (["bed_test_01.JPEG", "train_train_02.JPEG"], [("bed", "test"), ("train", "train")]),
        (["IMG_001.jpg", "IMG_002.jpg", "IMG_003.jpg"], [(None, None)] * 3),
    ],
)
def test_layouts_of_photos(paths, expected, tmp_path):
    for path in [*paths, "._IMG.jpg", "notes.txt"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(b"x")
    listing = scan_photos(str(tmp_path))
    assert [(record.label, record.split) for record in listing.records] == expected
    assert listing.skipped.total() == 2


def test_a_folder_without_photos_is_an_error(tmp_path):
    with pytest.raises(VnnError, match="no photos found"):
        scan_photos(str(tmp_path))
