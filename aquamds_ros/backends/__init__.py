"""Back ends, and the choice between them."""

from pathlib import Path

from aquamds_ros.backends.onnx_runtime import OnnxRuntimeBackend
from aquamds_ros.backends.protocol import Backend

BACKENDS = ("auto", "tensorrt", "cuda", "cpu")
PRECISIONS = ("fp16", "fp32")


def open_backend(name: str, model: Path, threads: int | None, precision: str) -> Backend:
    return OnnxRuntimeBackend(model, threads)
