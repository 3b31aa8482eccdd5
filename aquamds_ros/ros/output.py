"""What comes of one frame."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.images import shrink
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.result import Result
from aquamds_ros.depth import rgbd
from aquamds_ros.depth.cloud import point_cloud
from aquamds_ros.depth.scan import Band, Surfaces, level_scan
from aquamds_ros.depth.validity import apply_scale
from aquamds_ros.io import views
from aquamds_ros.pipeline import VideoResult
from aquamds_ros.scale.egomotion import Egomotion
from aquamds_ros.scale.tracker import Scale
from aquamds_ros.settings import Settings


@dataclass(frozen=True)
class Output:
    """The pipeline's result, with the settings and tf that held for its frame.

    Each product is worked out only when it is asked for, on any thread.
    """

    result: VideoResult
    settings: Settings
    no_scale_reason: str = ""
    warnings: tuple[str, ...] = ()  # of the calibration and the mask
    level_from_camera: Pose | None = None  # for the scan
    camera_from_child: Pose | None = None  # for tf
    compressed_due: bool = True
    full_resolution: bool = True  # whether the enhanced image is wanted at the frame's own size
    _halved: dict[tuple[bool, int], Bytes] = field(default_factory=dict)

    @property
    def rgb(self) -> Bytes:
        return self.result.rgb

    @property
    def camera(self) -> Camera | None:
        return self.result.camera

    @property
    def scale(self) -> Scale | None:
        return self.result.scale

    @property
    def egomotion(self) -> Egomotion | None:
        return self.scale.egomotion if self.scale else None

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        assert self.camera and self.scale
        least = self.settings.output.min_confidence
        return apply_scale(self.result, self.camera, self.scale, least)

    @property
    def metric_depth(self) -> Floats:
        return self._scaled[0]

    @property
    def confidence(self) -> Floats:
        """It allows for the scale's error, where there is a scale."""
        return self._scaled[1] if self.scale else self.result.confidence

    def cloud(self) -> Floats:
        assert self.camera
        stride = self.settings.output.cloud_stride
        return point_cloud(self.result, self.camera, self.metric_depth, stride)

    def reduced(self, longer_side: int, enhanced: bool = True) -> Bytes:
        """The image, halved as often as leaves it that large. Smaller outputs share the work."""
        halvings = (max(size_of(self.rgb)) // longer_side).bit_length() - 1
        return self._image(enhanced, max(halvings, 0))

    def _image(self, enhanced: bool, halvings: int) -> Bytes:
        if not halvings:
            return self.result.enhanced if enhanced else self.rgb
        if (enhanced, halvings) not in self._halved:
            if enhanced and not self.full_resolution:
                image = self.result.enhance(self._image(False, halvings))
            else:
                larger = self._image(enhanced, halvings - 1)
                width, height = size_of(larger)
                image = shrink(larger, (-(-width // 2), -(-height // 2)))
            self._halved[enhanced, halvings] = image
        return self._halved[enhanced, halvings]

    def preview(self) -> Bytes:
        result, side = self.result, self.settings.output.preview_size
        maps = result.relative_depth, result.normals, result.confidence, result.open_water
        shown = Result(self.reduced(side // 2), *maps)
        return views.preview(self.reduced(side // 2, enhanced=False), shown, side)

    @cached_property
    def rgbd_camera(self) -> Camera:
        assert self.camera
        return rgbd.rectified_camera(self.camera, self.settings.output.rgbd_size)

    def rgbd_image(self) -> Bytes:
        assert self.camera
        rgb = self.reduced(max(self.rgbd_camera.size))
        return rgbd.rectified_image(rgb, self.camera, self.rgbd_camera)

    def rgbd_depth(self) -> Floats:
        assert self.camera
        return rgbd.rectified_depth(self.metric_depth, self.camera, self.rgbd_camera)

    def scan(self) -> Floats:
        assert self.camera and self.scale and self.level_from_camera
        result, size, scan = self.result, size_of(self.metric_depth), self.settings.scan
        trusted = np.isfinite(self.metric_depth)
        depth = np.where(trusted, self.metric_depth, result.relative_depth * self.scale.factor)
        depth[~self.camera.usable(size)] = np.nan
        surfaces = Surfaces(self.camera.rays(size), depth, result.normals, trusted, result.measured)
        band = Band(scan.min_height, scan.max_height, scan.range_max)
        return level_scan(surfaces, self.level_from_camera, band)
