"""Back ends, and the choice between them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aquamds_ros.core.errors import BackendError, InputError
from aquamds_ros.inference.onnx_runtime import OnnxRuntimeBackend
from aquamds_ros.inference.protocol import Backend

BACKENDS = ("auto", "tensorrt", "cuda", "cpu")  # fastest first; the last two are ONNX Runtime
PRECISIONS = ("fp16", "fp32")
log = logging.getLogger(__name__)


@contextmanager
def _as_backend_error() -> Iterator[None]:
    """Drivers and their bindings raise whatever they like, often with no message."""
    try:
        yield
    except BackendError:
        raise
    except Exception as error:
        log.debug("while opening a back end", exc_info=True)
        raise BackendError(f"{type(error).__name__}: {error}".removesuffix(": ")) from error


def open_backend(name: str, model: Path, threads: int | None, precision: str) -> Backend:
    """Only `auto` falls back."""
    for kind, value, known in (("back end", name, BACKENDS), ("precision", precision, PRECISIONS)):
        if value not in known:
            raise InputError(f"unknown {kind} {value!r}; choose from {', '.join(known)}")
    if not model.is_file():
        raise BackendError(f"the model {model} does not exist")
    with _as_backend_error():
        cpu = OnnxRuntimeBackend(model, threads)  # a bad model fails here, once and plainly
    passed_over = []
    for candidate in BACKENDS[1:] if name == "auto" else [name]:
        try:
            with _as_backend_error():
                backend = _open(candidate, cpu, model, threads, precision)
            break
        except BackendError as error:
            if name != "auto":
                raise BackendError(f"the {name} back end cannot run: {error}") from error
            passed_over.append(f"{candidate}: {error}")
    why = "; ".join(passed_over) or ("the fastest there is" if name == "auto" else "as asked")
    log.info("back end: %s (%s)", backend.name, why)
    return backend


def _open(name: str, cpu: Backend, model: Path, threads: int | None, precision: str) -> Backend:
    if name == "tensorrt":
        from aquamds_ros.inference.tensorrt import open_tensorrt

        return open_tensorrt(model, precision, reference=cpu)
    return cpu if name == "cpu" else OnnxRuntimeBackend(model, threads, name)
