"""Search 3D catalogs. Each function takes the arguments of the command of the same name."""

from importlib import import_module
from typing import Any

# Imported on first use, so that a Ray worker which needs one stage does not load them all.
_HOMES = {
    "Searcher": "vnn_core.searcher",
    "VnnError": "vnn_core.errors",
    "catalogs": "vnn.cli.manage",
    "check": "vnn.pipelines.check",
    "compare": "vnn.cli.compare",
    "duplicates": "vnn.pipelines.duplicates",
    "embed": "vnn.pipelines.embed",
    "evaluate": "vnn.pipelines.evaluate",
    "export": "vnn.cli.export",
    "mesh_views": "vnn.cli.views",
    "models": "vnn.cli.manage",
    "neighbours": "vnn.pipelines.neighbours",
    "nightly": "vnn.jobs.nightly",
    "render": "vnn.pipelines.render",
    "report": "vnn.pipelines.report",
    "reproduce": "vnn.jobs.reproduce.vnn_paper",
    "run": "vnn.jobs.run",
    "score": "vnn.cli.score",
    "status": "vnn.cli.status",
    "tag": "vnn.pipelines.tag",
    "train": "vnn.pipelines.train",
    "vacuum": "vnn.jobs.vacuum",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vnn' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
