"""What a dive's camera sees in front of the scene: drifting snow, text and a gripper."""

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Mask
from aquamds_synthesis.draws import Rng

_BOX = 5.0  # metres; the water repeats with this period
_NEAREST = 0.15  # metres
_SUBPIXEL = 4  # bits


class DriftingSnow:
    """Particles that keep their place in the water, which moves with a current and sinks."""

    def __init__(self, rng: Rng, per_cubic_metre: float) -> None:
        count = round(per_cubic_metre * _BOX**3)
        self._start = rng.uniform(0, _BOX, (count, 3))
        self._velocity = rng.normal((0, 0, -0.02), (0.06, 0.06, 0.005))
        self._velocity = self._velocity + rng.normal(0, 0.01, (count, 3))
        self._radii = 0.002 * np.exp(rng.normal(0, 0.4, count))
        self._brightness = rng.uniform(50, 150, count)

    def positions(self, seconds: float, around: Floats) -> Floats:
        """Each particle's copy that is nearest to a point, in the world."""
        return (
            (self._start + self._velocity * seconds - around + _BOX / 2) % _BOX + around - _BOX / 2
        )

    def draw(
        self, image: Bytes, depth: Floats, camera: Camera, pose: Floats, seconds: float
    ) -> Bytes:
        """`pose` is 4 x 4, from the optical frame to the world."""
        points = (self.positions(seconds, pose[:3, 3]) - pose[:3, 3]) @ pose[:3, :3]
        ranges = np.linalg.norm(points, axis=1)
        near = np.flatnonzero((points[:, 2] > _NEAREST) & (ranges < _BOX / 2))
        pixels = camera.project(points[near])
        inside = ((pixels > 0) & (pixels < np.array(camera.size) - 1)).all(1)
        near, pixels = near[inside], pixels[inside]
        radii = self._radii[near] * camera.fx / points[near, 2]
        # They fade out before the box's edge, and one smaller than a pixel is dimmer.
        levels = self._brightness[near] * np.minimum(3 - 6 * ranges[near] / _BOX, 1)
        levels *= np.minimum(radii / 0.5, 1)
        column, row = np.rint(pixels).astype(int).T
        levels *= points[near, 2] < depth[row, column]
        layer = np.zeros(depth.shape, np.uint8)
        for (x, y), radius, level in zip(pixels, radii, levels, strict=True):
            centre = round(x * 2**_SUBPIXEL), round(y * 2**_SUBPIXEL)
            size = round(radius * 2**_SUBPIXEL)
            if level:
                cv2.circle(layer, centre, size, float(level), cv2.FILLED, cv2.LINE_AA, _SUBPIXEL)
        return cv2.add(image, cv2.cvtColor(layer, cv2.COLOR_GRAY2RGB))


def draw_overlay(image: Bytes, seconds: float) -> tuple[Bytes, Mask]:
    """Burnt-in text with a running clock, and a gripper. Also returns the pixels that they hide."""
    height, width = image.shape[:2]
    layer = np.zeros((height, width, 3), np.uint8)
    for side in (-1, 1):
        outline = np.array([(0.03, 1), (0.07, 0.86), (0.04, 0.74), (0.12, 0.85), (0.1, 1)])
        corners = np.rint((outline * (side, 1) + (0.6, 0)) * (width, height)).astype(np.int32)
        cv2.fillPoly(layer, [corners], (150, 140, 60))
        cv2.polylines(layer, [corners], True, (25, 25, 25), max(width // 200, 1))
    lines = f"DIVE 0042  12:{int(seconds) // 60:02}:{int(seconds) % 60:02}", "DEPTH 18.4 m  CAM 1"
    for text, place in zip(lines, ((0.03, 0.07), (0.03, 0.15)), strict=True):
        origin = round(place[0] * width), round(place[1] * height)
        thickness = max(width // 320, 1)
        cv2.putText(
            layer, text, origin, cv2.FONT_HERSHEY_SIMPLEX, width / 800, (255,) * 3, thickness
        )
    hidden = layer.max(-1) > 20
    hidden[: height // 2] = layer[: height // 2, :, 0] > 100  # the letters' soft rims are left out
    return np.where(hidden[..., None], layer, image), hidden
