"""Carrying maps from one view to another, by depth and the camera's motion."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Mask, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pixels import pixel_grid, remap
from aquamds_ros.core.pose import Pose

_LEAST_GROWTH = 0.05  # of z; a point that comes nearer has gone past the camera


def reproject(camera: Camera, log_depth: Floats, new_from_old: Pose) -> tuple[Floats, Floats]:
    """Where each pixel goes, h x w x 2 in the map's own pixels, and the factor on its z."""
    size = size_of(log_depth)
    rays = cv2.merge([camera.rays(size), np.exp(-log_depth)])
    rotation = new_from_old.rotation
    moved = np.column_stack([rotation[:, :2], new_from_old.translation, rotation[:, 2]])
    x, y, z = cv2.split(cv2.transform(rays, moved))
    np.maximum(z, _LEAST_GROWTH, out=z)
    return cv2.merge(camera.resized(size).distort(x / z, y / z)), z


class Warp:
    """Shows an old view's maps as a new view sees them. Its flow has `log_depth`'s size."""

    def __init__(self, camera: Camera, log_depth: Floats, new_from_old: Pose) -> None:
        self.rotation = new_from_old.rotation
        pixels, growth = reproject(camera, log_depth, new_from_old)
        grid = pixel_grid(size_of(log_depth))
        forward = cv2.copyTo(pixels - grid, camera.usable(size_of(grid)).view(np.uint8))
        # The flow at a pixel's source, and not at the pixel, leads back to that source.
        near = grid - remap(forward, grid - forward)
        self._flow, self._log_growth = -remap(forward, near), np.log(remap(growth, near))
        self._sources: dict[Size, Floats] = {}

    def __call__(self, values: Floats, interpolation: int = cv2.INTER_LINEAR) -> Floats:
        """What has just come into view takes the value of the old view's nearest edge."""
        return remap(values, self._source(size_of(values)), interpolation)

    def log_depth(self, values: Floats) -> Floats:
        return self(values) + cv2.resize(self._log_growth, size_of(values))

    def shown(self, size: Size) -> Mask:
        """Which pixels the old view showed."""
        return cv2.inRange(self._source(size), (-0.5, -0.5), (size[0] - 0.5, size[1] - 0.5)) > 0

    def _source(self, size: Size) -> Floats:
        if size not in self._sources:
            zoom = np.divide(size, size_of(self._flow), dtype=np.float32)
            flow = cv2.transform(self._flow, np.diag(zoom))
            self._sources[size] = cv2.resize(flow, size) + pixel_grid(size)
        return self._sources[size]
