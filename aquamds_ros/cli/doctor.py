"""Report what is installed and what is missing, with the fix for each gap.

The exit status is 1 only if the model cannot run at all.
"""

import argparse
import logging
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from aquamds_ros.core.errors import AquaError
from aquamds_ros.inference.preflight import check_onnx_runtime
from aquamds_ros.node import transport

_CLONE = "in the project's folder: pip install"
_FOR_ROS = f"{_CLONE} --user -r config/requirements.txt; see docs/install.md"
_NUMPY_1 = ("humble", "iron", "jazzy", "kilted")
_APT = "sudo apt install ros-$ROS_DISTRO"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def _imports(module: str) -> None:
    """In another process, since a library that does not fit the machine can abort this one."""
    trial = subprocess.run([sys.executable, "-c", f"import {module}"], capture_output=True)
    if trial.returncode:
        said = trial.stderr.decode(errors="replace").strip().splitlines() or ["it crashed"]
        raise AquaError(f"importing {module} fails: {said[-1]}")


def _model() -> str:
    check_onnx_runtime()
    for module in ("cv2", "onnxruntime"):
        _imports(module)
    from aquamds_ros import Pipeline
    from aquamds_ros.inference.agreement import probe

    Pipeline(backend="cpu")(probe()[0])
    versions = (
        f"{name} {import_module(name).__version__}" for name in ("onnxruntime", "numpy", "cv2")
    )
    return f"runs on the CPU; Python {platform.python_version()}, {', '.join(versions)}"


def _packages(*names: str) -> Callable[[], str]:
    def check() -> str:
        if missing := [name for name in names if find_spec(name) is None]:
            raise AquaError(f"{', '.join(missing)} not found")
        return ", ".join(names)

    return check


def _ros() -> str:
    _packages("rclpy", "sensor_msgs", "nav_msgs", "diagnostic_msgs", "lifecycle_msgs")()
    return (
        f"{os.getenv('ROS_DISTRO', 'rclpy is installed')}, domain {os.getenv('ROS_DOMAIN_ID', '0')}"
    )


def _numpy() -> str:
    version = import_module("numpy").__version__
    distribution = os.getenv("ROS_DISTRO")
    if distribution in _NUMPY_1 and not version.startswith("1."):
        raise AquaError(f"{version} hides the NumPy 1 that {distribution}'s cv_bridge is built for")
    return version


def _dds() -> str:
    if obstacle := transport.obstacle():
        raise AquaError("large frames may be lost between processes", obstacle)
    if not transport.environment():
        return "your own Fast DDS settings are in force"
    return f"the node sets its profile; give cameras {transport.variable()}={transport.profile()}"


def _gpu() -> str:
    from aquamds_ros.inference.device import open_device

    device = open_device()
    return f"{device.name}, through {type(device).__name__}"


def _tensorrt() -> str:
    from aquamds_ros.inference.engines import load_tensorrt

    _packages("onnx")()
    trt = load_tensorrt()[0]
    return f"{trt.__name__} {trt.__version__}"


def _engine() -> str:
    from aquamds_ros.inference.device import open_device
    from aquamds_ros.inference.engines import Cache
    from aquamds_ros.inference.model import SHIPPED_MODEL

    cache = Cache(SHIPPED_MODEL, open_device().name, "fp16")
    if cache.read() is None:
        raise AquaError("none is built for this GPU")
    return str(cache.path)


def _cuda_provider() -> str:
    from aquamds_ros.inference.model import SHIPPED_MODEL
    from aquamds_ros.inference.onnx_runtime import open_session

    check_onnx_runtime()
    _imports("onnxruntime")
    return open_session(SHIPPED_MODEL, 1, "cuda").get_providers()[0]


_CHECKS: list[tuple[str, Callable[[], str], str]] = [
    ("Model", _model, _FOR_ROS if os.getenv("ROS_DISTRO") else f"{_CLONE} --force-reinstall ."),
    ("NumPy", _numpy, _FOR_ROS),
    (
        "Video and bags",
        _packages("av", "rosbags", "mcap", "zstandard", "lz4", "pillow_heif"),
        "pip install av rosbags mcap pillow-heif",
    ),
    ("ROS 2", _ros, "source /opt/ros/<distribution>/setup.bash; only the node needs it"),
    ("tf", _packages("tf2_msgs"), f"{_APT}-tf2-msgs, or place sensors by parameter"),
    ("DVL messages", _packages("marine_acoustic_msgs"), f"{_APT}-marine-acoustic-msgs"),
    ("DDS", _dds, ""),
    ("CUDA", _gpu, "needs an NVIDIA GPU, its driver, and pip install cuda-bindings (or pycuda)"),
    (
        "TensorRT",
        _tensorrt,
        "pip install onnx; TensorRT comes with JetPack, elsewhere pip install tensorrt",
    ),
    ("TensorRT engine", _engine, "once CUDA and TensorRT work: aquamds build-engine"),
    ("ONNX Runtime CUDA", _cuda_provider, "optional: replace onnxruntime with onnxruntime-gpu"),
    (
        "Mapping",
        _packages("pycolmap", "scipy", "skimage", "tifffile", "charset_normalizer", "dateutil"),
        f"{_CLONE} '.[map]'",
    ),
    (
        "Synthesis and training",
        _packages("torch", "scipy", "embreex", "jerlov", "transformers", "onnxscript", "pydantic"),
        f"{_CLONE} '.[train]'",
    ),
    ("Marigold teacher", _packages("diffusers"), f"optional; {_CLONE} '.[marigold]'"),
]


def run(args: argparse.Namespace) -> int:
    logging.getLogger("aquamds_ros").setLevel(logging.ERROR)
    failed = []
    for name, check, fix in _CHECKS:
        try:
            print(f"ok       {name}: {check()}")
        except Exception as error:  # a broken set-up is what this command is for
            fault, *own_fix = error.args if isinstance(error, AquaError) else [repr(error)]
            print(f"missing  {name}: {fault}\n         fix: {own_fix[0] if own_fix else fix}")
            failed.append(name)
    return int("Model" in failed)
