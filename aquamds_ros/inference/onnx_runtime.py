"""The ONNX Runtime back end, on the CPU or with CUDA."""

import os
from pathlib import Path
from typing import Any

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import BackendError
from aquamds_ros.inference.model import FORMAT_KEY, FORMAT_VERSION, OUTPUTS
from aquamds_ros.inference.preflight import check_onnx_runtime
from aquamds_ros.inference.protocol import Backend

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_MOST_THREADS = 4  # the network is too small to gain from more


def open_session(model: Path, threads: int | None, device: str = "cpu") -> Any:
    check_onnx_runtime()
    import onnxruntime

    provider = PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise BackendError("this ONNX Runtime has no CUDA provider (install onnxruntime-gpu)")
    options = onnxruntime.SessionOptions()
    # Left unset, the count also brings core pinning, which logs errors on a Jetson.
    options.intra_op_num_threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    # Threads that spin between frames would take whole cores from the rest of the vehicle.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(str(model), options, [provider], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BackendError(f"cannot load the model {model}: {error}") from error
    if provider not in session.get_providers():
        raise BackendError("ONNX Runtime's CUDA provider did not start; check CUDA and cuDNN")
    return session


class OnnxRuntimeBackend(Backend):
    def __init__(self, model: Path, threads: int | None, device: str = "cpu") -> None:
        self.name = device
        self._session = open_session(model, threads, device)
        found = self._session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
        if found is None:
            raise BackendError(f"{model} is ONNX, but not a model from `aquamds export`")
        if found != str(FORMAT_VERSION):
            raise BackendError(f"{model} has format {found}, which needs a newer aquamds_ros")

    def outputs(self, image: Bytes, rays: Floats) -> list[Floats]:
        return self._session.run(OUTPUTS, {"image": image, "rays": rays})
