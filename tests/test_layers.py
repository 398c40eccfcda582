from pathlib import Path

import grimp
from importlinter.cli import lint_imports


def test_imports_point_one_way():
    assert "vnn.pipelines.render" in grimp.build_graph("vnn", cache_dir=None).modules
    config = str(Path(__file__).parents[1] / "pyproject.toml")
    assert lint_imports(config, no_cache=True) == 0
