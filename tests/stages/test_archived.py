"""Whole runs on a bucket whose objects go to Glacier, as moto plays it."""

import pytest

import vnn
from tests.stages.helpers import new_shape

pytestmark = pytest.mark.usefixtures("cluster")


def test_an_archived_object_is_a_row_until_it_is_restored(s3, bucket, tmp_path):
    for seed, storage in enumerate(["STANDARD", "GLACIER"]):
        body = new_shape("chair", seed)
        s3.put_object(Bucket=bucket.name, Key=f"{seed}.off", Body=body, StorageClass=storage)

    def render():
        counts = vnn.render(bucket.uri, str(tmp_path / "store"), up="z", preset="tiny").counts
        return counts["read"], counts["rendered"], counts.get("failed", 0)

    assert render() == (2, 1, 1)
    assert "1.off: the object is archived" in str(
        vnn.status(str(tmp_path / "store"), problems=True)
    )
    assert render() == (1, 0, 1)
    s3.restore_object(Bucket=bucket.name, Key="1.off", RestoreRequest={"Days": 1})
    assert render() == (1, 1, 0)
