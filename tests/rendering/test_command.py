import numpy as np
from PIL import Image

from tests.rendering.shapes import box
from vnn.cli.views import picture_names, views


def test_files_of_one_name_keep_their_pictures_and_colours_apart(tmp_path):
    paths = []
    for folder, colour in {"red": (255, 0, 0), "blue": (0, 0, 255)}.items():
        (tmp_path / folder).mkdir()
        cube = box((1, 1, 1))
        cube.visual.vertex_colors = colour
        cube.export(tmp_path / folder / "cube.ply")
        paths.append(str(tmp_path / folder / "cube.ply"))
    views(paths, str(tmp_path / "out"), "z", colour=True)
    red, blue = (Image.open(tmp_path / "out" / name / "cube.ply.png") for name in ("red", "blue"))
    assert red.size == (12 * 224, 224)
    assert [np.argmax(picture.getpixel((112, 112))) for picture in (red, blue)] == [0, 2]

    views(paths[:1], str(tmp_path / "out"), "z")
    assert Image.open(tmp_path / "out/cube.ply.png").mode == "L"


def test_a_picture_has_the_fewest_folders_that_make_its_name_its_own():
    names = {
        "/kit/a/models/m.obj": "a/models/m.obj",
        "/kit/b/models/M.obj": "b/models/M.obj",
        "/kit/b/m.obj": "b/m.obj",
        "/kit/b/other.obj": "other.obj",
        "/kit/a/../b/other.obj": "other.obj",
    }
    assert picture_names(list(names)) == names
