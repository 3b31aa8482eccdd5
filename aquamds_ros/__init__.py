"""Underwater enhancement, depth and surface normals from one camera."""

from aquamds_ros.errors import AquaError
from aquamds_ros.geometry.camera import Camera
from aquamds_ros.pipeline import Pipeline, Result

__all__ = ["AquaError", "Camera", "Pipeline", "Result"]
