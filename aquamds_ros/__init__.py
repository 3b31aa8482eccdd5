"""Underwater enhancement, depth and surface normals from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aquamds_ros.core.camera import Camera as Camera
    from aquamds_ros.core.errors import AquaError as AquaError
    from aquamds_ros.core.pose import Pose as Pose
    from aquamds_ros.core.result import Result as Result
    from aquamds_ros.depth.cloud import point_cloud as point_cloud
    from aquamds_ros.depth.validity import metric_depth as metric_depth
    from aquamds_ros.depth.video_result import VideoResult as VideoResult
    from aquamds_ros.inference.enhancement import Enhancement as Enhancement
    from aquamds_ros.inference.protocol import Backend as Backend
    from aquamds_ros.pipeline import Pipeline as Pipeline
    from aquamds_ros.pipeline import VideoPipeline as VideoPipeline
    from aquamds_ros.scale.measurements import Altitude as Altitude
    from aquamds_ros.scale.measurements import Beam as Beam
    from aquamds_ros.scale.measurements import Measurement as Measurement
    from aquamds_ros.scale.measurements import Odometry as Odometry
    from aquamds_ros.scale.measurements import Points as Points
    from aquamds_ros.scale.measurements import Velocity as Velocity
    from aquamds_ros.scale.tracker import Scale as Scale
    from aquamds_ros.scale.tracker import ScaleTracker as ScaleTracker

_EXPORTS = {
    "core.camera": ["Camera"],
    "core.errors": ["AquaError"],
    "core.pose": ["Pose"],
    "core.result": ["Result"],
    "depth.cloud": ["point_cloud"],
    "depth.validity": ["metric_depth"],
    "depth.video_result": ["VideoResult"],
    "inference.enhancement": ["Enhancement"],
    "inference.protocol": ["Backend"],
    "pipeline": ["Pipeline", "VideoPipeline"],
    "scale.measurements": ["Altitude", "Beam", "Measurement", "Odometry", "Points", "Velocity"],
    "scale.tracker": ["Scale", "ScaleTracker"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Import on first use, so that the node can take over its signals before NumPy loads."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
