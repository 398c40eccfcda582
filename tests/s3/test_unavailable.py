"""A file that cannot be had today is a row, and is tried again. A locked source is an error."""

import pytest

from benchmarks.proxy import Reply, s3_error
from tests.catalogs.files import fetch_all, meshes, views, write
from tests.catalogs.test_sources import TRIANGLE, gltf
from tests.s3.conftest import NO_KEYS
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import Refused, Unavailable, VnnError
from vnn_core.ingest import RenderJob, render_batch
from vnn_core.location import Location
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.store.store import Store

PAINTED = b"mtllib paint.mtl\nusemtl wall\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n"
FILES = meshes("a.off", "b.off") | {"c.gltf": gltf("c.bin"), "c.bin": TRIANGLE}
# A source, the file that is withheld, the shape that needs it, and how that shape's error begins.
NEEDS = [
    (FILES, "a.off", "a.off", ""),
    (FILES, "c.bin", "c.gltf", "side file 'c.bin' is not read: "),
    (views("d"), "d_007.png", "d", "view d_007.png: "),
]


@pytest.fixture
def read(tmp_path):
    """Does a render task's work on a listing. Returns the shapes that are not ok."""
    store = Store.open(tmp_path / "store", create=True)

    def problems(listing):
        job = RenderJob(store, RenderRecipe(size=32), "views")
        [(_, reader)] = listing.source.readers([listing.records])
        outcomes = render_batch(listing.records, reader, job).outcomes
        assert len(outcomes) == len(listing.records)
        return {name: (o.status, o.error) for name, o in outcomes.items() if o.status != "ok"}

    return problems


def archived(storage_class, tier=""):
    """As S3's reference for GetObject gives it."""
    details = f"<StorageClass>{storage_class}</StorageClass>"
    details += tier and f"<AccessTier>{tier}</AccessTier>"
    body = f"<Error><Code>InvalidObjectState</Code><Message>no</Message>{details}</Error>".encode()
    return Reply(403, [("Content-Length", str(len(body)))], body)


def withhold(proxy, is_withheld, reply):
    """HEAD still succeeds, as it does for an archived or an encrypted object."""
    proxy.answer = lambda request: (
        reply if request.command == "GET" and is_withheld(request.key) else request.forward()
    )


def lock(monkeypatch, is_locked):
    """Root can read anything, whatever the permissions."""
    real = Location.open

    def locked(file):
        if is_locked(file.name):
            raise PermissionError(13, "Permission denied")
        return real(file)

    monkeypatch.setattr(Location, "open", locked)


@pytest.mark.parametrize(("files", "file", "shape", "subject"), NEEDS)
def test_a_forbidden_object(minio, bucket, restart, read, files, file, shape, subject):
    write(bucket, files)
    restart(**minio.keys(forbidden=file))
    error = f"{subject}no permission to read the file: Access Denied. (AccessDenied)"
    assert read(scan(bucket.uri)) == {shape: ("failed", error)}
    restart(**minio.keys())
    assert read(scan(bucket.uri)) == {}


@pytest.mark.parametrize(("files", "file", "shape", "subject"), NEEDS)
def test_a_forbidden_file_on_disk(tmp_path, monkeypatch, read, files, file, shape, subject):
    listing = scan(write(tmp_path / "source", files))
    lock(monkeypatch, file.__eq__)
    assert read(listing) == {shape: ("failed", f"{subject}no permission to read the file")}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (archived("GLACIER"), "the object is archived (GLACIER): restore it"),
        (
            archived("INTELLIGENT_TIERING", "DEEP_ARCHIVE_ACCESS"),
            "the object is archived (DEEP_ARCHIVE_ACCESS): restore it",
        ),
        (
            s3_error(400, "KMS.DisabledException"),
            "no permission to read the file: injected (KMS.DisabledException)",
        ),
    ],
)
def test_an_archived_or_encrypted_object(bucket, proxy, read, reply, cause):
    for files, file, shape, subject in NEEDS:
        listing = scan(write(bucket / shape, files))
        withhold(proxy, f"{shape}/{file}".__eq__, reply)
        assert read(listing) == {shape: ("failed", subject + cause)}


def test_a_forbidden_material_is_not_done_without(minio, bucket, restart):
    write(bucket, {"a.obj": PAINTED, "paint.mtl": b"newmtl wall\nKd 0 0 1"})
    restart(**minio.keys(forbidden="paint.mtl"))
    fetched = fetch_file((bucket / "a.obj").uri)
    with pytest.raises(Unavailable, match=r"'paint\.mtl' is not read: no permission"):
        _ = fetched.mesh().appearance


@pytest.mark.parametrize("name", ["absent.bin", ".", "x" * 2000])
def test_a_side_file_that_cannot_exist_costs_one_shape(bucket, name):
    write(bucket, {"p/a.gltf": gltf(name)})
    with pytest.raises(Refused, match="is missing"):
        fetch_file((bucket / "p/a.gltf").uri)


def test_a_file_costs_one_request(bucket, proxy, read):
    listing, requests = scan(write(bucket, FILES)), []
    proxy.answer = lambda request: requests.append(request.key) or request.forward()
    assert read(listing) == {}
    assert sorted(requests) == sorted(FILES)


def test_a_forbidden_folder_among_others_is_rows(minio, bucket, proxy, restart):
    write(bucket, meshes(*(f"a/{number}.off" for number in range(70)), "b/0.off", "b/1.off"))
    restart(**minio.keys(forbidden="a/*"))
    requests = []
    proxy.answer = lambda request: requests.append(request.key) or request.forward()
    results = fetch_all(scan(bucket.uri), batch_size=72)
    assert [name[0] for name, got in results.items() if isinstance(got, str)] == ["a"] * 70
    assert len(requests) < 3 * 72


def test_a_source_where_everything_is_forbidden_is_an_error(
    minio, bucket, restart, read, tmp_path, monkeypatch
):
    listings = [scan(write(place, FILES)) for place in (bucket, tmp_path / "source")]
    restart(**minio.keys(forbidden="*"))
    lock(monkeypatch, FILES.__contains__)
    for listing in listings:
        with pytest.raises(VnnError, match="every file that was tried is forbidden"):
            read(listing)


def test_a_worker_with_bad_credentials_is_an_error(bucket, proxy, restart, read):
    listing = scan(write(bucket, FILES))
    withhold(proxy, bool, s3_error(400, "ExpiredToken"))
    with pytest.raises(VnnError, match=r"credentials are wrong or have expired.*ExpiredToken"):
        read(listing)
    withhold(proxy, lambda key: False, None)
    restart(AWS_SECRET_ACCESS_KEY="a-wrong-secret")
    with pytest.raises(VnnError, match="credentials are wrong or have expired"):
        read(listing)
    restart(**NO_KEYS)
    with pytest.raises(VnnError, match=r"every file .* no AWS credentials were found"):
        read(listing)


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz", "all.csv"])
def test_an_archived_source_is_an_error_that_names_it(bucket, proxy, name):
    (bucket / name).write_bytes(b"x" * 100)
    withhold(proxy, bool, archived("DEEP_ARCHIVE"))
    with pytest.raises(VnnError, match=f"{name}: the object is archived") as error:
        scan((bucket / name).uri)
    assert not isinstance(error.value, Refused)
