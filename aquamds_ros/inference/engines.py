"""Building TensorRT engines, and the cache that keeps them."""

import hashlib
import json
import logging
import os
import zipfile
from collections import deque
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from aquamds_ros.core.errors import BackendError
from aquamds_ros.core.files import atomic
from aquamds_ros.inference.model import WORK_SIZE

log = logging.getLogger(__name__)
LAYOUT = 2  # raise it whenever graphs.py changes what is built, or the check grows stricter
# Frames up to this size are shrunk and restored on the GPU. Larger ones use the CPU for that, so
# that an engine need not reserve memory for them.
LARGEST = (4 * WORK_SIZE[0], 4 * WORK_SIZE[1])
Engines = dict[str, bytes]
_errors: deque[str] = deque(maxlen=3)


def _logger(trt: Any) -> Any:
    class Logger(trt.ILogger):
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                _errors.append(message.strip())
                log.debug("TensorRT: %s", message)

    return Logger()


def failure(what: str) -> BackendError:
    """TensorRT returns only None or False, and tells its logger why."""
    reasons = "; ".join(_errors)
    _errors.clear()
    return BackendError(f"{what}: {reasons}" if reasons else what)


@cache
def load_tensorrt() -> tuple[Any, Any]:
    """The module, and the one logger that TensorRT allows a process."""
    faults = []
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            trt = import_module(name)
        except Exception as error:  # a library that is missing or mismatched, or a broken wheel
            if not (isinstance(error, ModuleNotFoundError) and error.name == name):
                faults.append(f"{name} is installed, but importing it fails: {error}")
            continue
        if name == "tensorrt" and tuple(map(int, trt.__version__.split(".")[:2])) < (10, 3):
            faults.append(f"TensorRT {trt.__version__} is too old; 10.3 or newer is needed")
            continue
        return trt, _logger(trt)
    raise BackendError("; ".join(faults) or "TensorRT is not installed")


def build(graph: bytes) -> bytes:
    trt, logger = load_tensorrt()
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise BackendError(f"TensorRT cannot parse the model: {parser.get_error(0)}")
    config = builder.create_builder_config()
    if network.get_input(0).name == "frame":
        profile = builder.create_optimization_profile()
        profile.set_shape("frame", (2, 2, 3), (1080, 1920, 3), (LARGEST[1], LARGEST[0], 3))
        config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise failure("TensorRT could not build the engine")
    return bytes(engine)


class Cache:
    """One zip file for each model, TensorRT, GPU and precision. Zip's checksums catch damage."""

    def __init__(self, model: Path, gpu: str, precision: str) -> None:
        trt = load_tensorrt()[0]
        digest = hashlib.sha256(model.read_bytes()).hexdigest()
        key = {
            "model": digest,
            trt.__name__: trt.__version__,
            "gpu": gpu,
            "precision": precision,
            "layout": LAYOUT,
        }
        self._key = json.dumps(key).encode()
        home = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.getenv("AQUAMDS_ENGINE_CACHE") or home / "aquamds")
        self.path = folder / f"{precision}-{hashlib.sha256(self._key).hexdigest()[:16]}.engine"

    def read(self) -> Engines | None:
        try:
            with zipfile.ZipFile(self.path) as file:
                if file.comment == self._key:
                    return {name: file.read(name) for name in file.namelist()}
            log.warning("%s was built for another model, TensorRT or GPU", self.path)
        except FileNotFoundError:
            pass
        except (zipfile.BadZipFile, OSError, EOFError) as error:
            log.warning("%s is damaged: %s", self.path, error)
        return None

    def write(self, engines: Engines) -> None:
        try:
            with atomic(self.path) as partial, zipfile.ZipFile(partial, "w") as file:
                file.comment = self._key
                for name, engine in engines.items():
                    file.writestr(name, engine)
        except OSError as error:  # a read-only vehicle can still run
            log.warning("cannot keep the engine (%s); set AQUAMDS_ENGINE_CACHE", error)
