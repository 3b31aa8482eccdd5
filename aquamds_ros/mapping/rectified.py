"""A pinhole view of a distorted camera, so that projecting millions of points is one product."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose

_WIDEST = 1.7  # tangent of the angle off the axis; a fisheye's rim is left out


class Rectifier:
    """`camera` is the pinhole, with square pixels, `pixels` across its longer side."""

    def __init__(self, lens: Camera, pixels: int) -> None:
        rays = lens.rays((65, 65))
        low = np.maximum([rays[32, 0, 0], rays[0, 32, 1]], -_WIDEST)
        span = np.minimum([rays[32, -1, 0], rays[-1, 32, 1]], _WIDEST) - low
        focal = pixels / float(span.max())
        width, height = (round(side * focal) for side in span.tolist())
        self.camera = Camera(width, height, focal, focal, *(-low * focal - 0.5).tolist())
        self._lens = lens
        self._maps: dict[tuple[Size, Size], Floats] = {}

    def __call__(self, image: Floats, zoom: int = 1, outside: float | None = None) -> Floats:
        """Resample an image of any size that covers the lens's view. Edges repeat by default."""
        sizes = size_of(image), (zoom * self.camera.width, zoom * self.camera.height)
        if sizes not in self._maps:
            rays = self.camera.rays(self.camera.size)
            ahead = np.dstack([rays, np.ones(rays.shape[:2])]).reshape(-1, 3)
            pixels = self._lens.resized(sizes[0]).project(ahead).reshape(rays.shape)
            self._maps[sizes] = cv2.resize(pixels.astype(np.float32), sizes[1])
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        return cv2.remap(
            image, self._maps[sizes], None, cv2.INTER_LINEAR, None, border, (outside or 0,) * 3
        )  # type: ignore[call-overload]


def unproject(camera: Camera, world_from_camera: Pose, depth: Floats) -> Floats:
    """h x w x 3 points in the world."""
    points = np.dstack([camera.rays(camera.size) * depth[..., None], depth])
    return cv2.transform(points, world_from_camera.matrix[:3])


def project(camera: Camera, world_from_camera: Pose, points: Floats) -> tuple[Floats, Floats]:
    """Pixels and depths of h x w x 3 points. Those behind the camera land outside the image."""
    rotation, centre = world_from_camera.rotation, world_from_camera.translation
    seen = cv2.transform(points, camera.matrix @ np.column_stack([rotation.T, -centre @ rotation]))
    x, y, depth = cv2.split(seen)
    inverse = 1 / np.maximum(depth, 1e-6)
    x = np.where(depth > 1e-6, x * inverse, np.float32(-1e3))
    return cv2.merge([x, y * inverse]).clip(-1e3, 1e4), depth


def sample(image: Floats, pixels: Floats, border: int = cv2.BORDER_CONSTANT) -> Floats:
    """Bilinear; 0 outside the image by default."""
    return cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore[call-overload]


def as_rows(points: Floats) -> Floats:
    """n x 3 as h x 256 x 3, the last row filled up with repeats: OpenCV samples 2-D arrays."""
    return np.resize(points.astype(np.float32), (-(-len(points) // 256), 256, 3))
