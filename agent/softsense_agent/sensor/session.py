"""The one place that opens onnxruntime."""

import onnxruntime

_FATAL_ONLY = 4


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """Open from bytes, never from a path: a path would let the graph read files beside it."""
    options = onnxruntime.SessionOptions()
    # The default pool spins between calls, which costs far more than our small graphs do.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
