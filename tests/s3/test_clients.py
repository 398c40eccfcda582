"""boto3, pyarrow and deltalake reach a bucket alike, and outlast the same faults."""

import ipaddress
import json
import os
import pickle
import re
import ssl
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction

from benchmarks.proxy import Proxy, Reply, s3_error
from tests.catalogs.files import fetch_all, meshes, off, write
from tests.conftest import free_port
from tests.s3.conftest import NO_KEYS
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import VnnError
from vnn_core.s3 import clients, failures
from vnn_core.store import parquet
from vnn_core.store.schemas import TableSpec

OUTAGE_SECONDS = float(os.environ.get("VNN_TEST_OUTAGE_SECONDS", 5))
SCHEMA = pa.schema({"number": pa.int64()})


def fill(place):
    (place / "file").write_bytes(b"content")
    DeltaTable.create((place / "table").uri, SCHEMA, storage_options=place.delta_options)
    return place


def open_table(place):
    return DeltaTable((place / "table").uri, storage_options=place.delta_options)


def commit(table):
    table.create_write_transaction([AddAction("a", 1, {}, 0, True, "{}")], "append", SCHEMA)
    return True


def readings(place):
    """Each is true if its client can read a filled place."""
    file = place / "file"
    return {
        "boto3 lists": lambda: "file" in [entry.path for entry in place.walk()],
        "boto3 reads": lambda: file.read_bytes() == b"content",
        "pyarrow reads": lambda: file.read_with(lambda opened: opened.read_at(2, 0)) == b"co",
        "pyarrow looks for Ray Train": lambda: (
            pickle.loads(pickle.dumps(file.filesystem)).get_file_info(file.path).size == 7
        ),
        "deltalake reads": lambda: open_table(place).version() >= 0,
    }


def writings(place):
    table = open_table(place)
    return {
        "boto3 writes": lambda: (place / "file").require_conditional_writes() is None,
        "pyarrow writes": lambda: (place / "new").write_bytes(b"new") is None,
        "deltalake commits": lambda: commit(table),
    }


def assert_all(uses):
    assert [name for name, use in uses.items() if not use()] == []


def with_header(reply, name, value):
    return reply._replace(headers=[*reply.headers, (name, value)])


def signing_region(request):
    return re.search(r"/\d{8}/([^/]+)/s3/", request.headers["Authorization"])[1]


@pytest.mark.parametrize("may_list_the_root", [True, False])
def test_each_bucket_has_its_own_region(minio, proxy, restart, may_list_the_root):
    restart(AWS_REGION="us-west-2")
    buckets = minio.new_bucket(), minio.new_bucket()
    regions = {buckets[0].name: "eu-west-1", buckets[1].name: "ap-south-1"}
    redirected = []

    def as_aws(request):
        name = re.match(r"/([\w-]+)", request.path)[1]
        is_root = re.fullmatch(r"/[\w-]+(\?list-type.*)?", request.path)
        if signing_region(request) != regions[name]:
            redirected.append(name)
            reply = s3_error(301, "PermanentRedirect")
        elif is_root and "prefix=" not in request.path and not may_list_the_root:
            reply = s3_error(403, "AccessDenied")
        else:
            reply = request.forward()
        return with_header(reply, "x-amz-bucket-region", regions[name])

    proxy.answer = as_aws
    places = [fill(bucket / "data") for bucket in buckets]
    for place in places:
        assert_all(readings(place) | writings(place))
    assert redirected == list(regions)


@pytest.mark.parametrize(
    ("variables", "region"),
    [
        ({"AWS_REGION": "eu-north-1", "AWS_DEFAULT_REGION": "us-west-1"}, "eu-north-1"),
        ({"AWS_DEFAULT_REGION": "us-west-1"}, "us-west-1"),
        ({"AWS_DEFAULT_REGION": None}, "us-east-1"),
    ],
)
def test_a_service_that_names_no_region_gets_the_users(bucket, proxy, restart, variables, region):
    restart(**variables)
    signed = set()
    proxy.answer = lambda request: signed.add(signing_region(request)) or request.forward()
    assert_all(readings(fill(bucket)))
    assert signed == {region}


@pytest.mark.parametrize(
    "endpoint", [None, "https://bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com"]
)
def test_only_awss_usual_endpoint_is_left_to_the_clients(bucket, restart, monkeypatch, endpoint):
    """The options alone are worked out: no request is made."""
    restart(AWS_ENDPOINT_URL=endpoint)
    with monkeypatch.context() as patch:
        patch.setattr(clients, "_region", lambda bucket: "eu-west-1")
        options = bucket.delta_options
    assert (options["AWS_REGION"], options.get("AWS_ENDPOINT_URL")) == ("eu-west-1", endpoint)


def test_a_public_bucket_needs_no_credentials_and_they_are_sought_once(
    minio, bucket, restart, monkeypatch
):
    from botocore.credentials import CredentialResolver

    fill(bucket)
    searches, search = [], CredentialResolver.load_credentials
    monkeypatch.setattr(
        CredentialResolver, "load_credentials", lambda self: searches.append(1) or search(self)
    )
    restart(**NO_KEYS)
    with pytest.raises(VnnError, match=r"cannot be listed: .*no AWS credentials were found"):
        list(bucket.walk())
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    minio.s3.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    assert_all(readings(bucket))
    assert len(searches) == 1  # off AWS, each search waits for the metadata service


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials_are_named_by_every_client(bucket, restart, name):
    fill(bucket)
    restart(**{name: "a-wrong-value"})
    for use in readings(bucket).values():
        with pytest.raises(VnnError, match="credentials are wrong or have expired"):
            use()


def test_a_pickled_filesystem_takes_the_credentials_of_its_new_process(minio, bucket, restart):
    pickled = pickle.dumps(fill(bucket).filesystem)
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in pickled
    restart(**minio.keys(forbidden="file"))
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        pickle.loads(pickled).open_input_file((bucket / "file").path)


def test_every_client_outlasts_slow_down(minio, bucket, proxy):
    """Set VNN_TEST_OUTAGE_SECONDS=60 for the whole minute."""
    uses = readings(fill(bucket)) | writings(bucket)
    uses |= {f"thread {number}": uses["pyarrow reads"] for number in range(32)}
    unseen = minio.new_bucket()
    uses["first contact"] = lambda: list(unseen.walk()) == []
    end = time.monotonic() + OUTAGE_SECONDS
    proxy.answer = lambda r: s3_error(503, "SlowDown") if time.monotonic() < end else r.forward()
    with ThreadPoolExecutor(len(uses)) as pool:
        assert_all({name: pool.submit(use).result for name, use in uses.items()})
    assert time.monotonic() > end
    assert (open_table(bucket).version(), (bucket / "new").read_bytes()) == (1, b"new")


def slow_down_each_request(proxy, times):
    """So that an outage begins at every step of the work. The error is as long as AWS's."""
    tries, body = Counter(), s3_error(503, "SlowDown").body.replace(b"injected", b"x" * 250)
    busy = Reply(503, [("Content-Length", str(len(body)))], body)

    def answer(request):
        step = request.command, re.sub("uploadId=[^&]*", "", request.path), request.headers["Range"]
        tries[step] += 1
        return busy if tries[step] <= times else request.forward()

    proxy.answer = answer
    return tries


def test_every_step_of_an_upload_and_a_commit_outlasts_slow_down(bucket, proxy):
    uses = writings(fill(bucket))
    large = os.urandom(11 << 20)
    uses["pyarrow writes in parts"] = lambda: (bucket / "large").write_bytes(large) is None
    tries = slow_down_each_request(proxy, 3)
    with ThreadPoolExecutor(len(uses)) as pool:
        assert_all({name: pool.submit(use).result for name, use in uses.items()})
    assert any(verb == "POST" for verb, _, _ in tries)
    assert (bucket / "large").read_bytes() == large
    assert any(verb == "PUT" and "_delta_log" in path for verb, path, _ in tries)
    assert (open_table(bucket).version(), (bucket / "new").read_bytes()) == (1, b"new")


@pytest.mark.parametrize("form", ["zip", "tar", "tar.gz"])
def test_short_reads_of_an_archive_outlast_slow_down(bucket, proxy, form):
    source = write(bucket, meshes("a.off"), form)
    slow_down_each_request(proxy, 1)
    assert fetch_all(scan(source))["a.off"].data == off(0)


def test_short_reads_of_a_table_outlast_slow_down(bucket, proxy):
    spec = TableSpec("numbers", pa.schema({"key": pa.string(), "noise": pa.binary()}))
    rows = [{"key": "a", "noise": os.urandom(1 << 17)}]
    file = parquet.write_file(bucket, spec, None, [pa.Table.from_pylist(rows)])
    tries = slow_down_each_request(proxy, 1)
    assert parquet.read_file(bucket / file.name, spec, ["key"])["key"].to_pylist() == ["a"]
    tries.clear()
    assert len(parquet.take_rows(bucket, spec, [parquet.RowRef(file.name, 0)], ["key"])) == 1


def test_one_setting_ends_every_clients_patience(bucket, proxy, restart, monkeypatch, caplog):
    assert failures.PATIENCE_SECONDS > 60
    monkeypatch.setattr(failures, "PATIENCE_SECONDS", 1.5)
    monkeypatch.setattr(failures, "QUIET_SECONDS", 0.5)
    uses = readings(fill(bucket))
    proxy.answer = lambda request: s3_error(503, "SlowDown")

    def gives_up_in_time(use):
        started = time.monotonic()
        with pytest.raises((VnnError, OSError, DeltaError), match=r"SlowDown|503"):
            use()
        return 1.5 < time.monotonic() - started < 50

    with ThreadPoolExecutor(len(uses)) as pool:
        assert_all({name: pool.submit(gives_up_in_time, use).result for name, use in uses.items()})
    assert "S3 is failing; trying for up to 1.5 seconds" in caplog.text


def test_a_download_that_is_cut_short_is_made_again(bucket, proxy):
    uses, cuts = readings(fill(bucket)), [b"con"]

    def cut_once(request):
        reply = request.forward()
        request.close_connection = bool(cuts)
        return reply._replace(body=cuts.pop()) if cuts else reply

    proxy.answer = cut_once
    assert uses["boto3 reads"]()
    assert not cuts


def test_an_endpoint_where_nothing_listens_is_given_up_early(bucket, restart, monkeypatch):
    monkeypatch.setattr(failures, "QUIET_SECONDS", 0.1)
    endpoint, started = f"http://127.0.0.1:{free_port()}", time.monotonic()
    restart(AWS_ENDPOINT_URL=endpoint)
    for use in readings(bucket).values():
        with pytest.raises(VnnError, match=f"Could not connect .*{endpoint}"):
            use()
    assert time.monotonic() - started < failures.PATIENCE_SECONDS


def test_an_endpoint_that_is_not_s3_is_a_plain_error(bucket, proxy):
    proxy.answer = lambda request: Reply(404, [("Content-Length", "7")], b"no page")
    with pytest.raises(VnnError, match=r"cannot be listed: Not Found \(404\)"):
        list(bucket.walk())


def certificate(name, key, signer, extension):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.now(UTC), timedelta(1)
    builder = x509.CertificateBuilder(
        named("CA"), named(name), key.public_key(), x509.random_serial_number()
    )
    builder = builder.not_valid_before(now - day).not_valid_after(now + day)
    signed = builder.add_extension(extension, critical=True).sign(signer, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


@pytest.fixture
def tls_endpoint(minio, tmp_path):
    """Its certificate is signed by ca.pem."""
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    is_authority = x509.BasicConstraints(ca=True, path_length=None)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "ca.pem").write_bytes(certificate("CA", authority, authority, is_authority))
    (tmp_path / "server.pem").write_bytes(secret + certificate("S3", key, authority, address))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    proxy = Proxy(minio.port)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    with proxy:
        yield f"https://127.0.0.1:{proxy.port}"


def test_the_ca_bundle_reaches_every_client(bucket, restart, tls_endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(failures, "QUIET_SECONDS", 0)
    restart(AWS_ENDPOINT_URL=tls_endpoint, REQUESTS_CA_BUNDLE=None)
    with pytest.raises(VnnError, match="CERTIFICATE_VERIFY_FAILED"):
        fill(bucket)
    restart(AWS_CA_BUNDLE=tmp_path / "absent.pem")
    with pytest.raises(VnnError, match=r"absent\.pem does not exist"):
        fill(bucket)
    restart(AWS_CA_BUNDLE=tmp_path / "ca.pem")
    assert_all(readings(fill(bucket)) | writings(bucket))
