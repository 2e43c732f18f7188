"""A model: one ONNX graph, features [n, F] in and heads [n, K] out, with its manifest."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime

from softsense_agent.core.arrays import Floats
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.sensor.format_1 import from_format_1
from softsense_agent.sensor.manifest import FORMAT, METADATA_KEY, Manifest

FEATURES = "features"
HEADS = "heads"
MAX_MODEL_BYTES = 32 * 2**20
# A metadata entry, as protobuf. What follows it is for retraining, and takes no memory here.
HISTORY_MARK = b"r \n\x19softsense.history.follows\x12\x03yes"
_TOLERANCE = 1e-6


class _Versioned(msgspec.Struct):
    format: int


class Model:
    """A model that has been opened and has reproduced its own test vectors."""

    def __init__(self, data: bytes, name: str = "the model") -> None:
        self.id = identify(data)
        try:
            # Optimising gains nothing on a model's graph, and takes half a megabyte.
            self._session = open_session(without_history(data), optimise=False)
        except Exception as error:  # noqa: BLE001 (onnxruntime's errors share no other base)
            cause = str(error).rpartition(" : ")[2].strip()
            raise SoftsenseError(f"{name} is not a usable ONNX file: {cause}") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.manifest = _read_manifest(metadata.get(METADATA_KEY), name)
        self._check_test_vectors(name)

    def heads(self, features: Floats) -> Floats:
        heads: Floats = self._session.run([HEADS], {FEATURES: features})[0]
        return heads

    def _check_test_vectors(self, name: str) -> None:
        vectors = self.manifest.test_vectors
        expected = np.array(vectors.heads)
        try:
            found = self.heads(np.array(vectors.features))
        except Exception as error:  # noqa: BLE001
            raise SoftsenseError(f"{name} does not run: {error}") from None
        if not agree(found, expected):
            raise SoftsenseError(
                f"{name} does not reproduce its own test vectors, so it is damaged. "
                "Copy or train it again."
            )


def identify(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def without_history(data: bytes) -> bytes:
    return data.partition(HISTORY_MARK)[0]


def agree(found: Floats, expected: Floats) -> bool:
    """Tell whether two sets of head estimates are the same but for rounding."""
    allowed = _TOLERANCE * np.abs(expected).max()
    return found.shape == expected.shape and bool(np.all(np.abs(found - expected) <= allowed))


def load_model(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise SoftsenseError(
                f"{path} is over the {MAX_MODEL_BYTES >> 20} MiB limit of a model."
            )
        return Model(path.read_bytes(), str(path))
    except OSError as error:
        raise SoftsenseError(f"cannot read the model {path}: {error.strerror}.") from None


def _read_manifest(text: str | None, name: str) -> Manifest:
    if text is None:
        raise SoftsenseError(f"{name} has no softsense manifest. Make it with `softsense train`.")
    try:
        version = msgspec.json.decode(text, type=_Versioned).format
        if version == 1:
            return from_format_1(text)
        if version != FORMAT:
            raise SoftsenseError(
                f"{name} has model format {version}; this softsense reads 1 to {FORMAT}. "
                "Upgrade softsense on this machine."
            )
        return msgspec.json.decode(text, type=Manifest)
    except UNDECODABLE as error:
        raise SoftsenseError(f"{name} has a damaged manifest: {error}.") from None


_FATAL_ONLY = 4


def open_session(graph: bytes, *, optimise: bool = True) -> onnxruntime.InferenceSession:
    """Open from bytes, never from a path: a path would let the graph read files beside it."""
    options = onnxruntime.SessionOptions()
    # The default pool spins between calls, which costs far more than our small graphs do.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
