"""The TensorRT back end: one code path for TensorRT 10.3+, 11 and RTX."""

import logging
import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.errors import BackendError
from aquamds_ros.inference import engines
from aquamds_ros.inference.agreement import check_agreement
from aquamds_ros.inference.device import Device, open_device
from aquamds_ros.inference.enhancement import FULL, Enhancement
from aquamds_ros.inference.model import INPUTS, OUTPUTS, Geometry, Restoration
from aquamds_ros.inference.protocol import Backend

log = logging.getLogger(__name__)


class _Plan:
    """Engines chained by their tensors' names, with every buffer fixed, replayed as one graph."""

    def __init__(
        self,
        device: Device,
        chain: Sequence[Any],
        inputs: Sequence[str],
        outputs: Sequence[str],
        size: Size | None = None,
    ) -> None:
        trt = engines.load_tensorrt()[0]
        self._device, self.size = device, size
        memory: dict[str, Any] = {}
        host: dict[str, Floats] = {}
        contexts = [engine.create_execution_context() for engine in chain]
        for engine, context in zip(chain, contexts, strict=True):
            if context is None:
                raise engines.failure("TensorRT cannot make an execution context")
            names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
            if size and "frame" in names:
                context.set_input_shape("frame", (size[1], size[0], 3))
            for name in names:
                shape = tuple(context.get_tensor_shape(name))
                dtype = np.dtype(
                    np.uint8 if engine.get_tensor_dtype(name) == trt.DataType.UINT8 else np.float32
                )
                if name not in memory:
                    memory[name] = device.allocate(math.prod(shape) * dtype.itemsize)
                    if name in (*inputs, *outputs):
                        host[name] = (
                            device.pinned(math.prod(shape) * dtype.itemsize)
                            .view(dtype)
                            .reshape(shape)
                        )
                context.set_tensor_address(name, int(memory[name]))
        self._inputs, self._outputs = (
            [host[name] for name in inputs],
            [host[name] for name in outputs],
        )

        def enqueue() -> None:
            for name in inputs:
                device.upload(memory[name], host[name])
            if not all(context.execute_async_v3(device.stream) for context in contexts):
                raise engines.failure("TensorRT could not run the engine")
            for name in outputs:
                device.download(host[name], memory[name])

        enqueue()  # TensorRT finishes setting up on its first run, which a graph must not hold
        device.wait()
        self._enqueue = enqueue  # keeps alive all that the graph points at
        try:
            self._launch = device.capture(enqueue)
        except BackendError as error:
            log.warning("no CUDA graph, so each frame is a little slower: %s", error)
            self._launch = enqueue

    def __call__(self, *inputs: Floats) -> list[Floats]:
        for staging, values in zip(self._inputs, inputs, strict=True):
            np.copyto(staging, values)
        self._launch()
        self._device.wait()
        return [staging.copy() for staging in self._outputs]


class TensorRtBackend(Backend):
    name = "tensorrt"

    def __init__(self, device: Device, built: engines.Engines) -> None:
        trt, logger = engines.load_tensorrt()
        self._device, self._lock = device, threading.Lock()
        with device.current():
            self._runtime = trt.Runtime(logger)
            self._chain = [
                self._runtime.deserialize_cuda_engine(built[name])
                for name in ("shrink", "model", "restore")
            ]
            if any(engine is None for engine in self._chain):
                raise engines.failure("TensorRT refuses the engine")
            self._model_only = _Plan(device, self._chain[1:2], INPUTS, OUTPUTS)
        self._plans: dict[tuple[str, ...], _Plan] = {}  # by their inputs, at the latest size

    def outputs(self, image: Bytes, rays: Floats) -> list[Floats]:
        with self._lock, self._device.current():
            return self._model_only(image, rays)

    def restore(self, rgb: Bytes, restoration: Restoration) -> Bytes:
        if not _fits(rgb):
            return super().restore(rgb, restoration)
        inputs = {"frame": rgb, **restoration._asdict()}
        return self._run(self._chain[2:], inputs, ("enhanced",))[0]

    def __call__(
        self, rgb: Bytes, rays: Floats, full_resolution: bool, enhancement: Enhancement = FULL
    ) -> tuple[Bytes, Geometry]:
        if not (full_resolution and _fits(rgb)) or enhancement.adjusts:
            return super().__call__(rgb, rays, full_resolution, enhancement)
        outputs = ("enhanced", *Geometry._fields)
        enhanced, *maps = self._run(self._chain, {"frame": rgb, "rays": rays}, outputs)
        return enhancement.unmask(rgb, enhanced), Geometry(*maps)

    def _run(
        self, chain: Sequence[Any], inputs: dict[str, Floats], outputs: Sequence[str]
    ) -> list[Floats]:
        names, size = tuple(inputs), size_of(inputs["frame"])
        with self._lock, self._device.current():
            if names in self._plans and self._plans[names].size != size:
                del self._plans[names]  # the old buffers go before the new ones come
            if names not in self._plans:
                self._plans[names] = _Plan(self._device, chain, names, outputs, size)
            return self._plans[names](*inputs.values())


def _fits(rgb: Bytes) -> bool:
    return all(2 <= side <= most for side, most in zip(size_of(rgb), engines.LARGEST, strict=True))


def open_tensorrt(
    model: Path, precision: str, reference: Backend, rebuild: bool = False
) -> Backend:
    """From the cache if it can be; otherwise built, checked against `reference`, and cached."""
    device = open_device()
    cache = engines.Cache(model, device.name, precision)
    if not rebuild and (built := cache.read()):
        try:
            return TensorRtBackend(device, built)
        except BackendError as error:
            log.warning("%s cannot be used: %s", cache.path, error)
    try:
        from aquamds_ros.inference.graphs import engine_graphs
    except ModuleNotFoundError as error:
        raise BackendError("building an engine needs the onnx package") from error
    log.warning(
        "building a %s TensorRT engine for %s; this happens once, and can take minutes",
        precision,
        device.name,
    )
    with device.current():
        built = {
            name: engines.build(graph) for name, graph in engine_graphs(model, precision).items()
        }
    backend = TensorRtBackend(device, built)
    check_agreement(backend, reference, precision)
    cache.write(built)
    log.info("the engine agrees with ONNX Runtime, and is kept as %s", cache.path)
    return backend
