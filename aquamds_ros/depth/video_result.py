"""What comes of one frame of video."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.images import shrink
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.result import OPEN_WATER
from aquamds_ros.core.warp import Warp
from aquamds_ros.depth.fusion import FusedDepth
from aquamds_ros.depth.validity import metric_depth
from aquamds_ros.depth.video_frame import VideoFrame
from aquamds_ros.inference.enhancement import Enhancement
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale.tracker import Scale
from aquamds_ros.scale.uncertainty import confidence_of


@dataclass(eq=False, repr=False)
class VideoResult:
    """Result's fields, refined by motion, and more.

    Each image and map is worked out when it is first read, which may be later or on another thread.
    """

    rgb: Bytes
    time: float
    camera: Camera | None
    odometry: OdometryState | None  # None while tracking is lost, or off
    status: str  # "tracking", or why not
    _frame: VideoFrame
    _fused: FusedDepth  # of the last frame that the network saw
    _backend: Backend
    _enhancement: Enhancement  # its mask is of the fixed pixels
    scale: Scale | None = None

    @property
    def pose(self) -> Pose | None:
        """world_from_camera of the optical frame, in the unit of `relative_depth`."""
        return self.odometry.world_from_camera if self.odometry else None

    @cached_property
    def enhanced(self) -> Bytes:
        return self.enhance(self.rgb)

    @cached_property
    def enhanced_small(self) -> Bytes:
        """At the maps' size."""
        return self.enhance(shrink(self._frame.images.small, MAP_SIZE))

    @cached_property
    def relative_depth(self) -> Floats:
        """z up to one factor; +inf on open water, and NaN on `fixed` pixels."""
        log_depth, warp = self._fused.depth.log_depth, self._warp
        depth = np.exp(warp.log_depth(log_depth) if warp else log_depth)
        depth[self.open_water > OPEN_WATER] = np.inf
        return self._cleared(depth, np.nan)

    @cached_property
    def depth_std(self) -> Floats:
        """The expected error of log `relative_depth`, where that is finite."""
        return self._cleared(self._carried(self._fused.depth.std), np.inf)

    @cached_property
    def confidence(self) -> Floats:
        confidence = confidence_of(self.depth_std)
        water = self.open_water > OPEN_WATER
        if water.any():
            np.copyto(confidence, self._carried(self._fused.network.confidence), where=water)
        return confidence

    @cached_property
    def open_water(self) -> Floats:
        return self._cleared(self._carried(self._fused.open_water), 0)

    @cached_property
    def normals(self) -> Floats:
        normals, warp = self._carried(self._fused.normals), self._warp
        return cv2.transform(normals, warp.rotation) if warp else normals

    @cached_property
    def measured(self) -> Mask:
        """Where motion, and not the network, decided the depth."""
        return self._cleared(self._carried(self._fused.measured.view(np.uint8)), 0).view(bool)

    @cached_property
    def fixed(self) -> Mask:
        """Where the image is not the scene."""
        return (
            np.zeros(MAP_SIZE[::-1], bool)
            if self._enhancement.mask is None
            else self._enhancement.mask.copy()
        )

    @cached_property
    def metric_depth(self) -> Floats | None:
        """z in metres, NaN where in doubt. None while there is no scale."""
        if self.scale is None or self.camera is None:
            return None
        return metric_depth(self, self.camera, self.scale)

    def enhance(self, image: Bytes) -> Bytes:
        """Enhance this frame, which `image` shows at any size."""
        restoration = self._enhancement.adjust(self._frame.restoration)
        return self._enhancement.unmask(image, self._backend.restore(image, restoration))

    @property
    def _warp(self) -> Warp | None:
        return None if self._frame.own else self._frame.warp

    def _carried(self, values: Floats) -> Floats:
        warp = self._warp
        return warp(values, cv2.INTER_NEAREST) if warp else values.copy()

    def _cleared(self, values: Floats, nothing: float) -> Floats:
        if self._enhancement.mask is not None:
            values[self._enhancement.mask] = nothing
        return values
