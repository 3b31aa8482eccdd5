"""The few CUDA calls that the TensorRT back end needs, on cuda-bindings or on pycuda."""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import BackendError


class Device(Protocol):
    """The first GPU, with one stream. Every other call belongs inside `current()`."""

    name: str  # with its compute capability
    stream: int

    def current(self) -> AbstractContextManager[None]:
        """Make the device's context this thread's."""

    def allocate(self, size: int) -> Any:
        """Device memory. `int()` gives its address, and it is freed when dropped."""

    def pinned(self, size: int) -> Bytes:
        """Page-locked host memory, freed when dropped."""

    def upload(self, memory: Any, host: Floats) -> None: ...

    def download(self, host: Floats, memory: Any) -> None: ...

    def wait(self) -> None: ...

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Something that enqueues the same work again: a CUDA graph, where there are graphs."""


class _Held:
    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def __int__(self) -> int:
        return int(self.handle)


class CudaBindings:
    def __init__(self) -> None:
        self._cuda = import_module("cuda.bindings.driver")
        self._call("cuInit", 0)
        device = self._call("cuDeviceGet", 0)
        # The primary context is the one that TensorRT's own runtime calls use.
        self._context = self._call("cuDevicePrimaryCtxRetain", device)
        major, minor = (
            self._call("cuDeviceGetAttribute", getattr(self._cuda.CUdevice_attribute, name), device)
            for name in (
                f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR")
            )
        )
        name = self._call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        self.name = f"{name} sm{major}{minor}"
        with self.current():
            self._stream = self._call(
                "cuStreamCreate", self._cuda.CUstream_flags.CU_STREAM_NON_BLOCKING.value
            )
        self.stream = int(self._stream)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *values = getattr(self._cuda, function)(*arguments)
        if status != self._cuda.CUresult.CUDA_SUCCESS:
            raise BackendError(f"{function} failed: {status.name}")
        return values[0] if values else None

    def _free_with(self, owner: object, function: str, handle: Any) -> None:
        def free() -> None:
            with self.current():
                self._call(function, handle)

        weakref.finalize(owner, free).atexit = False

    @contextmanager
    def current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent")

    def allocate(self, size: int) -> Any:
        memory = _Held(self._call("cuMemAlloc", size))
        self._free_with(memory, "cuMemFree", memory.handle)
        return memory

    def pinned(self, size: int) -> Bytes:
        address = self._call("cuMemHostAlloc", size, 0)
        memory = (ctypes.c_uint8 * size).from_address(int(address))
        self._free_with(memory, "cuMemFreeHost", address)
        return np.frombuffer(memoryview(memory), np.uint8)

    def upload(self, memory: Any, host: Floats) -> None:
        self._call("cuMemcpyHtoDAsync", memory.handle, host.ctypes.data, host.nbytes, self._stream)

    def download(self, host: Floats, memory: Any) -> None:
        self._call("cuMemcpyDtoHAsync", host.ctypes.data, memory.handle, host.nbytes, self._stream)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        mode = self._cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._call("cuStreamBeginCapture", self._stream, mode)
        try:
            enqueue()
        finally:
            graph = self._call("cuStreamEndCapture", self._stream)
        executable = self._call("cuGraphInstantiate", graph, 0)
        self._call("cuGraphDestroy", graph)

        def launch() -> None:
            self._call("cuGraphLaunch", executable, self._stream)

        self._free_with(launch, "cuGraphExecDestroy", executable)
        return launch


class PyCuda:
    def __init__(self) -> None:
        self._cuda = import_module("pycuda.driver")
        self._cuda.init()
        device = self._cuda.Device(0)
        self._context = device.retain_primary_context()
        self.name = "{} sm{}{}".format(device.name(), *device.compute_capability())
        with self.current():
            self._stream = self._cuda.Stream()
        self.stream = self._stream.handle

    @contextmanager
    def current(self) -> Iterator[None]:
        self._context.push()
        try:
            yield
        finally:
            self._context.pop()

    def allocate(self, size: int) -> Any:
        return self._cuda.mem_alloc(size)

    def pinned(self, size: int) -> Bytes:
        return self._cuda.pagelocked_empty(size, np.uint8)

    def upload(self, memory: Any, host: Floats) -> None:
        self._cuda.memcpy_htod_async(memory, host, self._stream)

    def download(self, host: Floats, memory: Any) -> None:
        self._cuda.memcpy_dtoh_async(host, memory, self._stream)

    def wait(self) -> None:
        self._stream.synchronize()

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        return enqueue


def open_device() -> Device:
    faults: list[object] = []
    for layer in (CudaBindings, PyCuda):
        try:
            return layer()
        except ModuleNotFoundError:
            continue
        except Exception as error:  # with no driver, each library raises a type of its own
            faults.append(
                error
                if isinstance(error, BackendError)
                else f"its driver did not load ({type(error).__name__})"
            )
    if faults:
        raise BackendError(f"no usable NVIDIA GPU: {faults[0]}")
    raise BackendError("neither cuda-bindings nor pycuda is installed")
