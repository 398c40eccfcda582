"""The API's tests again, with sources and store on MinIO, a token, and a TLS proxy in front."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.testbed import BUCKET
from tests.service.browsers import card, choose
from tests.service.conftest import TOKEN
from tests.service.servers import serving
from tests.service.test_api import *  # noqa: F403
from tests.service.test_uploads import (  # noqa: F401
    test_a_comparison_is_that_of_the_command_line,
    test_a_form_holds_a_model_and_its_side_files,
)
from tests.service.tls import tls_proxy, write_certificate
from vnn_core.store.catalogs import read_catalogs, save_catalog
from vnn_core.store.store import Store


@pytest.fixture(scope="module")
def server(minio, store, catalog, archive, tmp_path_factory):
    """A copy of `store`, and of the sources that its catalogs now name."""
    folder = tmp_path_factory.mktemp("remote")
    copy = Store.open(shutil.copytree(store, folder / "bucket/store/served"))
    shutil.copytree(catalog, folder / "bucket/catalogs/shapes")
    shutil.copy(archive, folder / "bucket/catalogs")
    for name, source in (("shapes", "shapes"), ("awkward", archive.name)):
        moved = replace(read_catalogs(copy)[name], source=f"s3://{BUCKET}/catalogs/{source}")
        save_catalog(copy, moved)
    files = [file for file in (folder / "bucket").rglob("*") if file.is_file()]
    keys = [file.relative_to(folder / "bucket").as_posix() for file in files]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(minio.put, keys, (file.read_bytes() for file in files)))

    certificate = write_certificate(folder / "proxy.pem")
    with (
        serving(f"s3://{BUCKET}/store/served", VNN_TOKEN=TOKEN, **minio.job_environment()) as plain,
        tls_proxy(plain.url, certificate) as url,
    ):
        yield replace(plain, url=url, token=TOKEN, certificate=certificate)


def test_a_download_comes_from_the_bucket(server, minio):
    minio.put("catalogs/shapes/mug/train/mug_0001.off", b"something else")
    assert "has changed" in server.get("/api/file", id="mug/train/mug_0001.off").text


def test_the_page_signs_in_searches_and_downloads(page, server, catalog):
    page.goto(server.url)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    choose(page, "mine.off", (catalog / (shape := "table/train/table_0001.off")).read_bytes())
    expect(page.locator(".card img").first).not_to_have_js_property("naturalWidth", 0)
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    card(page, shape).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == (catalog / shape).read_bytes()
