"""Underwater enhancement, depth and surface normals from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aquamds_ros.errors import AquaError
    from aquamds_ros.geometry.camera import Camera
    from aquamds_ros.geometry.cloud import metric_depth, point_cloud
    from aquamds_ros.geometry.readings import Altitude, Beam, Points
    from aquamds_ros.geometry.tracker import ScaleTracker
    from aquamds_ros.pipeline import Pipeline, Result

__all__ = [
    "Altitude",
    "AquaError",
    "Beam",
    "Camera",
    "Pipeline",
    "Points",
    "Result",
    "ScaleTracker",
    "metric_depth",
    "point_cloud",
]
_MODULES = (
    "errors",
    "geometry.camera",
    "pipeline",
    "geometry.readings",
    "geometry.tracker",
    "geometry.cloud",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that the node can take over its signals before NumPy loads."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
