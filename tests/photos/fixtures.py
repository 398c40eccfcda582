"""A small catalog and stand-ins for photos. SigLIP encodes the shapes once for all the tests."""

import io

import pytest
from PIL import Image, ImageOps

import vnn
from tests.stages.helpers import new_shape
from vnn_core.location import Location
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views
from vnn_core.synthetic import write_catalog

CLASSES = ("airplane", "chair", "mug")


def photo_of(mesh_bytes, view=2):
    """A JPEG of the mesh in wood colours, off centre on a blue backdrop."""
    [grey] = render_views(read_mesh(mesh_bytes, "x.off"), RenderRecipe(size=300), "z", [view])
    photo = Image.new("RGB", (480, 360), "lightsteelblue")
    wood = ImageOps.colorize(Image.fromarray(grey), "black", "burlywood")
    photo.paste(wood, (30, 40), Image.fromarray(grey < 250))
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=95)
    return file.getvalue()


def write_photos(folder, classes=CLASSES):
    """`<Class>/<split>/<number>.jpg`, of shapes that are in no catalog."""
    for label in classes:
        for number, split in enumerate(["train"] * 3 + ["test"]):
            file = Location.parse(folder) / f"{label.title()}/{split}/{number}.jpg"
            file.write_bytes(photo_of(new_shape(label, number), 1 + number % 2))
    return folder


@pytest.fixture(scope="session")
def multimodal_store(cluster, tmp_path_factory):
    """An untrained, multimodal store of the catalog "parts". Copy it before changing it."""
    folder = tmp_path_factory.mktemp("multimodal")
    write_catalog(Location.parse(folder / "parts"), per_class=7, classes=CLASSES)
    (folder / "small.yaml").write_text("render: {size: 112}\nencoder: {size: 84}")
    settings = {"up": "z", "preset": "tiny", "config": str(folder / "small.yaml")}
    vnn.embed(str(folder / "parts"), str(folder / "store"), multimodal=True, **settings)
    return folder / "store"
