import shutil

import pytest
from typer.testing import CliRunner

from vnn.cli.main import app
from vnn_core.models.presets import PRESETS


def output(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception or result.output
    return result.output


@pytest.mark.parametrize("command", ["run", "embed", "train"])
def test_help_lists_the_presets(command):
    shown = "".join(output(command, "--help").split())
    assert ",".join(PRESETS) in shown


def test_a_label_may_be_typed_in_any_case(trained_store):
    query = "search", "chair/test/chair_0004.off", "--store", trained_store, "--label"
    assert "table/" in (shown := output(*query, "TABLE"))
    assert shown == output(*query, "table")


def test_a_folder_cannot_command_the_terminal_and_one_shape_is_singular(cluster, catalog, tmp_path):
    folder = tmp_path / "a\x1b[2J\x07b"
    (folder / "parts\x1b]0;c").mkdir(parents=True)
    shutil.copy(catalog / "chair/test/chair_0004.off", folder / "parts\x1b]0;c")
    store = "--store", tmp_path / "store"
    shown = output("run", folder / "parts\x1b]0;c", *store, "--preset", "tiny", "--up", "z")
    assert r"parts\x1b]0;c: 1 shape;" in shown
    assert "1 shape is searchable" in shown
    for command in (
        ["status"],
        ["catalogs"],
        ["report", "--out", folder / "r.html"],
        ["export", "--out", folder / "e.csv"],
    ):
        shown += output(*command, *store)
    assert not {"\x1b", "\x07"} & set(shown)
    assert "1 shapes" not in shown
