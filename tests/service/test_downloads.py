import io
import tarfile
import zipfile

import pytest
from PIL import Image

from tests.service.conftest import new_shape
from vnn_core.catalogs.loading import fetch, side_hash
from vnn_core.catalogs.scanning import scan
from vnn_core.catalogs.sources import relative
from vnn_core.location import Location
from vnn_core.search.arguments import NotFound
from vnn_core.service.downloads import Downloads
from vnn_core.store.catalogs import Catalog, save_catalog
from vnn_core.store.store import Store

CHAIR = new_shape("chair")


def indexed(source, tmp_path):
    """Downloads of a store with this source, and its first shape's row as an index holds it."""
    store, listing = Store.open(tmp_path / "store", create=True), scan(source.uri)
    save_catalog(store, Catalog("parts", source.uri))
    record = listing.records[0]
    [(_, reader)] = listing.source.readers([[record]])
    return Downloads(store), {
        "catalog": "parts",
        "id": record.id,
        "uri": listing.source.uri_of(record.paths[0]),
        "path": relative(record.paths[0], source),
        "content_hash": fetch(record, reader).content_hash,
    }


def write_tar(file, members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz" if file.name.endswith("gz") else "w") as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    file.write_bytes(packed.getvalue())


def test_a_loose_file_is_served_only_while_it_is_what_was_indexed(location, tmp_path):
    (location / "a/chair.off").write_bytes(CHAIR)
    (location / "b.off").write_bytes(CHAIR)
    downloads, item = indexed(location, tmp_path)
    assert downloads.get(item) == ("chair.off", CHAIR)
    (location / "a/chair.off").write_bytes(b"something private")
    with pytest.raises(NotFound, match="has changed"):
        downloads.get(item)
    (location / "a").delete_folder()
    with pytest.raises(NotFound, match="no longer there"):
        downloads.get(item)


@pytest.mark.parametrize("name", ["parts.tar", "parts.tar.gz"])
def test_an_archive_that_has_grown_is_listed_again(location, tmp_path, name):
    write_tar(location / name, {"chair.off": CHAIR})
    downloads, item = indexed(location / name, tmp_path)
    assert downloads.get(item) == ("chair.off", CHAIR)
    write_tar(location / name, {"a.off": new_shape("table"), "chair.off": CHAIR})
    assert downloads.get(item) == ("chair.off", CHAIR)


def test_a_changed_side_file_is_noticed(tmp_path):
    source, files = Location.parse(tmp_path / "kit"), {"a.obj": b"mtllib a.mtl\n", "a.mtl": b"red"}
    for name, data in files.items():
        (source / name).write_bytes(data)
    downloads, item = indexed(source, tmp_path)
    shapes = Store.open(tmp_path / "store").shapes
    row = item | {"paths": list(files), "side_hash": side_hash(files.values())}
    shapes.append(shapes.write_file("parts", [shapes.to_arrow([row])]))
    assert downloads.get(item).name == "a.zip"
    (source / "a.mtl").write_bytes(b"blue")
    with pytest.raises(NotFound, match="changed or gone"):
        downloads.get(item)


def test_a_manifest_gives_the_file_its_own_name(location, tmp_path):
    (location / "meshes/chair.off").write_bytes(CHAIR)
    (location / "list.csv").write_bytes(b"id,path\nP-100,meshes/chair.off\n")
    downloads, item = indexed(location / "list.csv", tmp_path)
    assert (item["id"], downloads.get(item)) == ("P-100", ("chair.off", CHAIR))


def test_ready_made_views_come_as_a_zip(tmp_path):
    names = [f"chair_{view:03}.png" for view in range(1, 13)]
    (tmp_path / "views").mkdir()
    for name in names:
        Image.radial_gradient("L").save(tmp_path / "views" / name)
    downloads, item = indexed(Location.parse(tmp_path / "views"), tmp_path)
    name, data = downloads.get(item)
    assert (name, zipfile.ZipFile(io.BytesIO(data)).namelist()) == ("chair.zip", names)
