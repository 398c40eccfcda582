"""ONNX Runtime, and the cache on disk of the graphs that it runs."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

# ONNX Runtime reads this as it starts; its API can only silence later events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


def cached_graph(key: str, export: Callable[[], bytes]) -> bytes:
    """The graph kept under `key`. Of several processes that miss it, one exports it."""
    folder = Path(os.environ.get("VNN_CACHE") or user_cache_path("vnn")) / "graphs"
    path = folder / f"{key}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                partial = path.with_suffix(".partial")
                partial.write_bytes(export())
                partial.replace(path)
    return path.read_bytes()


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """A session that computes on the thread that calls it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
