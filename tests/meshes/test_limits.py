"""Small files that describe huge meshes are refused before memory is spent on them."""

import io
import tracemalloc
import zipfile

import pytest

from tests.meshes import writers
from vnn_core.errors import Refused
from vnn_core.meshes import formats
from vnn_core.meshes.reading import read_mesh

SMALL = writers.terrain(200)
LAUGHS = b'<!DOCTYPE a [<!ENTITY e0 "0 0 0 ">%b]>' % b"".join(
    b'<!ENTITY e%d "%b">' % (level + 1, b"&e%d;" % level * 10) for level in range(9)
)


def nested_glb(levels):
    nodes = [{"children": [level + 1] * 10} for level in range(levels)]
    return writers.glb(*writers.terrain(2000), nodes=[*nodes, {"mesh": 0}])


def nested_dae(levels):
    link = b'<node id="n%d">%b</node>'
    nodes = [link % (n, b'<instance_node url="#n%d"/>' % (n + 1) * 10) for n in range(levels)]
    leaf = link % (levels, b'<instance_geometry url="#g"/>')
    return writers.dae(*writers.terrain(2000), b"".join(nodes) + leaf)


def nested_3mf(levels):
    link = b'<object id="%d"><components>%b</components></object>'
    objects = [link % (n + 1, b'<component objectid="%d"/>' % (n + 2) * 10) for n in range(levels)]
    leaf = b'<object id="%d">%b</object>' % (levels + 1, writers.mesh_3mf(*writers.terrain(2000)))
    return writers.package_3mf(writers.model_3mf(b"".join(objects) + leaf))


def zip_bomb():
    return writers.package_3mf(writers.model_3mf(b" " * (20 << 20)), level=9)


BOMBS = {
    "instances.glb": (lambda: nested_glb(12), "instances, over the limit"),
    "instances.dae": (lambda: nested_dae(12), "instances, over the limit"),
    "instances.3mf": (lambda: nested_3mf(12), "instances, over the limit"),
    "triangles.glb": (lambda: nested_glb(5), "triangles, over the limit"),
    "triangles.dae": (lambda: nested_dae(5), "triangles, over the limit"),
    "triangles.3mf": (lambda: nested_3mf(5), "triangles, over the limit"),
    "loop.glb": (lambda: writers.glb(*SMALL, nodes=[{"children": [0]}]), "contains itself"),
    "zip.3mf": (zip_bomb, "expands over the limit"),
    "laughs.3mf": (lambda: writers.package_3mf(LAUGHS + b"<a>&e9;</a>"), "XML entities"),
    "laughs.dae": (lambda: LAUGHS + b'<COLLADA a="&e9;">&e9;</COLLADA>', "XML entities"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_in_little_memory(name):
    make, cause = BOMBS[name]
    data = make()
    read_mesh(writers.dae(*SMALL), "compiles_the_kernels.dae")
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match=cause):
            read_mesh(data, name)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", writers.WRITERS)
def test_every_reader_holds_the_triangle_limit(name, monkeypatch):
    data = writers.WRITERS[name](*SMALL)
    monkeypatch.setattr(formats, "MAX_TRIANGLES", 200)
    assert len(read_mesh(data, name).faces) == 200
    monkeypatch.setattr(formats, "MAX_TRIANGLES", 199)
    with pytest.raises(Refused, match="200 triangles, over the limit of 199"):
        read_mesh(data, name)


def test_the_file_size_limit():
    formats.check_size(formats.MAX_FILE_BYTES)
    with pytest.raises(Refused, match="too large"):
        formats.check_size(formats.MAX_FILE_BYTES + 1)


@pytest.mark.parametrize(("name", "member"), [("a.usdz", "a.usda"), ("a.stpz", "a.stp")])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_package_that_lies_about_its_size_is_not_unpacked(name, member, method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr(member, bytes(16 << 20))
        archive.getinfo(member).file_size = 100
    with pytest.raises(Refused):  # imports the reader
        read_mesh(b"PK\x03\x04", name)
    tracemalloc.start()
    try:
        with pytest.raises(Refused):
            read_mesh(file.getvalue(), name)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
