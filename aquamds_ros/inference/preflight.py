"""Set-ups in which importing ONNX Runtime would end the process, with no exception to catch."""

import platform
from importlib.metadata import distributions
from pathlib import Path

from aquamds_ros.core.errors import BackendError

CPUS = Path("/sys/devices/system/cpu")
_ABORTING = range(19, 28)  # minor versions of ONNX Runtime 1; setup.py leaves the same ones out


def _installed_version() -> str:
    for name in ("onnxruntime", "onnxruntime-gpu"):
        for found in distributions(name=name):
            return found.version
    return ""


def check_onnx_runtime() -> None:
    """Some versions abort on an ARM CPU with a core offline, as a Jetson's power modes leave it."""
    if platform.machine() != "aarch64" or not (CPUS / "online").is_file():
        return
    online, present = ((CPUS / name).read_text().strip() for name in ("online", "present"))
    version = _installed_version()
    if online != present and any(version.startswith(f"1.{minor}.") for minor in _ABORTING):
        raise BackendError(
            f"ONNX Runtime {version} aborts while CPU cores are offline ({online} of {present} "
            "are online); use pip install onnxruntime==1.18.1, or on Python 3.11+ 1.28 or newer"
        )
