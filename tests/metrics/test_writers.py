from urllib.parse import unquote

import numpy as np
import pytest

from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.writers import write_cla, write_matrix, write_ranked_lists

MATRIX = np.array([[0, 2, 1], [0.5, 0, 0.5], [3, 1, 0]], np.float32)


def test_shrec_files_carry_the_official_numbers(location):
    ids = ["test_normal/model_000009.obj", "test_normal/000012.obj", "000100"]
    write_ranked_lists(location, MATRIX.__getitem__, ids, np.array([2, 9, 1]))
    assert {entry.path: (location / entry.path).read_bytes() for entry in location.walk()} == {
        "000009": b"000009 0\n000100 1\n",
        "000012": b"000012 0\n000009 0.5\n000100 0.5\n",
        "000100": b"000100 0\n",
    }


def test_ids_stay_inside_the_folder_and_on_their_line(tmp_path):
    ids = ["..", ".", "../up", f"{tmp_path}/x", "a/b", "a%2Fb", "a\\b", "C:x", "a b\nc", "stühl\0"]
    folder, matrix = tmp_path / "lists", np.zeros((len(ids),) * 2, np.float32)
    write_ranked_lists(Location.parse(folder), matrix.__getitem__, ids)
    assert list(tmp_path.iterdir()) == [folder]
    assert {unquote(file.name) for file in folder.iterdir()} == set(ids)
    for file in folder.iterdir():
        assert [unquote(name) for name in file.read_text("utf-8").split()[::2]] == ids


@pytest.mark.parametrize("ids", [["a", "b", "a"], ["a", "b", ""], ["a", "b", "c" * 256]])
def test_unusable_ids_are_refused_before_any_file_is_written(tmp_path, ids):
    with pytest.raises(VnnError, match="id"):
        write_ranked_lists(Location.parse(tmp_path), MATRIX.__getitem__, ids)
    assert not list(tmp_path.iterdir())


def test_a_matrix_is_raw_float32_or_absent(location):
    write_matrix(location / "good.matrix", MATRIX.__getitem__, 3)
    assert (location / "good.matrix").read_bytes() == MATRIX.astype("<f4").tobytes()
    with pytest.raises(VnnError, match="NaN"):
        write_matrix(location / "bad.matrix", (MATRIX * np.nan).__getitem__, 3)
    assert [entry.path for entry in location.walk()] == ["good.matrix"]


def test_a_cla_follows_the_order_of_the_matrix(tmp_path):
    file, ids = Location.parse(tmp_path / "a.cla"), ["db/0/m7/m7.off", "m3.off", "12"]
    write_cla(file, ids, ["desk lamp", "desk lamp", None])
    assert file.read_bytes() == b"PSB 1\n2 3\n\ndesk%20lamp 0 2\n7\n3\n\n-1 0 1\n12\n"
    with pytest.raises(VnnError, match="scattered"):
        write_cla(file, ids, ["a", "b", "a"])
