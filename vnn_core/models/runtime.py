"""ONNX Runtime, with its telemetry off."""

import os

# ONNX Runtime reads this as it starts; its API can only silence later events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """A session that computes on the thread that calls it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    # It keeps the graph beside its own copy of the weights, only to fall back on another provider.
    session.disable_fallback()
    session._model_bytes = None
    return session
