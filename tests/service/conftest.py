import csv
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from playwright.sync_api import sync_playwright

import vnn
from tests.s3.server import minio  # noqa: F401
from tests.service.browsers import launch
from tests.service.servers import serving
from vnn_core.synthetic import lifelike_off, make_shape, off_bytes

ORDINARY = Path(__file__).parents[1] / "data" / "ordinary"
HTML = "<img src=x onerror=alert(1)>"
HTML_ID = f'{HTML}/"><b>é & 椅子#1%.off'
TOKEN = "a-token-of-some-length"


def new_shape(label, seed=12345):
    return off_bytes(*make_shape(label, np.random.default_rng(seed)))


def bracket():
    """60 x 30 x 25, and unlike its mirror image."""
    bounds = [[0, 0, 0], [60, 30, 5]], [[0, 0, 5], [5, 20, 25]]
    return trimesh.boolean.union([trimesh.creation.box(bounds=box) for box in bounds])


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    """A manifest with attributes: a part in two formats, a plate of parts, and painted shapes."""
    folder = tmp_path_factory.mktemp("kit")
    for suffix in ("stl", "ply"):
        bracket().export(folder / f"bracket.{suffix}")
    shutil.copy(ORDINARY.parent / "scenes" / "print_plate_a.3mf", folder)
    rows = [("P-100", "bracket.stl", "steel", ""), ("P-101", "bracket.ply", "=1+1", "")]
    rows.append(("plate", "print_plate_a.3mf", "", ""))
    for n in range(84):
        label, material = (("bottle", "brass, polished"), ("airplane", "wood"))[n % 2]
        (folder / f"{label}{n}.off").write_bytes(lifelike_off(label, np.random.default_rng(n)))
        rows.append((f"G-{n}", f"{label}{n}.off", material, n))
    with open(folder / "kit.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "path", "material", "price"), *rows])
    return folder / "kit.csv"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """A catalog with markup in its names, a shape of two files, and a broken file."""
    path = tmp_path_factory.mktemp("archive") / "awkward.zip"
    with zipfile.ZipFile(path, "w") as files:
        files.writestr(HTML_ID, new_shape("chair", 1))
        files.writestr("chair/train/chair_0001.off", new_shape("chair", 2))
        files.writestr("lamp/lamp.off", new_shape("lamp"))
        files.writestr(f"chair/{HTML}.stl", "<html>Please sign in</html>")
        for name in ("gltf_external.gltf", "gltf_external.bin"):
            files.write(ORDINARY / "same" / name, f"chair/{name}")
    return path


@pytest.fixture(scope="session")
def store(trained_store, archive, kit, tmp_path_factory):
    path = shutil.copytree(trained_store, tmp_path_factory.mktemp("served") / "store")
    vnn.embed(str(kit), str(path), catalog="kit", up="z", unit="mm")
    vnn.embed(str(archive), str(path), up="z", labels="folders", multimodal=True)
    return path


@pytest.fixture(scope="session")
def server(store):
    with serving(store) as running:
        yield running


@pytest.fixture(scope="session")
def own_store(trained_store, tmp_path_factory):
    return shutil.copytree(trained_store, tmp_path_factory.mktemp("own") / "store")


@pytest.fixture(scope="session")
def strict_server(own_store):
    """With a token and tight limits. Tests may end its workers, and promote in its store."""
    flags = "--max-upload-mb", "5", "--upload-seconds", "4"
    with serving(own_store, *flags, VNN_TOKEN=TOKEN) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """Fails its test on a script's error, an alert, a breach of the policy or a token in a URL."""
    page, faults = browser.new_page(ignore_https_errors=True), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: TOKEN in request.url and faults.append(request.url))
    yield page
    page.close()
    assert not faults
