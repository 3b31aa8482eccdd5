"""A textured seabed with a known shape, which costs a few milliseconds a frame at any length."""

import cv2
import numpy as np

from aquamds_ros.core.pose import Pose

ALTITUDE = 2.0
_TEXEL, _MARGIN = 0.008, 3.0  # metres


class Seabed:
    """From x = 0 to `length`, around z = 0."""

    def __init__(self, length, relief=0.12, seed=0):
        self._relief, random = relief, np.random.default_rng(seed)
        size = round((length + 2 * _MARGIN) / _TEXEL), round(2 * _MARGIN / _TEXEL)
        grey = np.zeros(size[::-1], np.float32)
        for grain in (3, 7, 18, 50):
            noise = random.standard_normal((size[1] // grain, size[0] // grain), np.float32)
            grey += cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
        self._texture = (110 + 17 * grey).clip(0, 255).astype(np.uint8)

    def height(self, x, y):
        return self._relief * (
            np.sin(2.3 * x + 1) * np.cos(1.9 * y) + 0.4 * np.sin(4.1 * y + 3 * x)
        )

    def grey(self, x, y):
        columns, rows = (((values + _MARGIN) / _TEXEL).astype(np.float32) for values in (x, y))
        left = max(int(columns.min()) - 1, 0)  # OpenCV takes no image over 32767 pixels wide
        texture = self._texture[:, left : int(columns.max()) + 3]
        return cv2.remap(texture, columns - left, rows, cv2.INTER_LINEAR)

    def hits(self, camera, pose):
        """x, y and z of what each pixel sees."""
        rays = np.dstack([camera.rays(camera.size), np.ones(camera.size[::-1])])
        rays, origin = pose.rotate(rays).astype(np.float32), pose.translation.tolist()
        z = 0
        for _ in range(6):
            reach = (z - origin[2]) / rays[..., 2]
            x, y = origin[0] + reach * rays[..., 0], origin[1] + reach * rays[..., 1]
            z = self.height(x, y)
        return x, y, z

    def render(self, camera, pose):
        """Lit by a lamp on the camera, in green water."""
        light = 1.2 / (1 + (camera.rays(camera.size) ** 2).sum(2))
        grey = self.grey(*self.hits(camera, pose)[:2]) * light
        return (grey[..., None] * (0.6, 1, 0.9)).clip(0, 255).astype(np.uint8)


def looking_down(x, y=0.0, wobble=0.0):
    """The top of the image is toward +x. `wobble` is how far it tilts, in radians."""
    down = Pose([[0, -1, 0], [-1, 0, 0], [0, 0, -1]], (x, y, ALTITUDE))
    return down @ Pose.from_rotation_vector(wobble * np.array([np.sin(4 * x), np.cos(3 * x), 0]))


def tum_rows(times, poses):
    return np.array([[t, *p.translation, *p.quaternion] for t, p in zip(times, poses, strict=True)])
