"""A frame's geometry, small enough to keep for a while and to search many times."""

from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.arrays import Floats, Mask
from aquamds_ros.geometry.camera import Camera
from aquamds_ros.pipeline import Result

SIZE = (64, 48)
_LEAST_CONFIDENCE = 0.3
_SEARCH = 6  # pixels of SIZE that the view may move between frames


def sampled(values: Floats) -> Floats:
    return cv2.resize(values, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)


class Glimpse:
    def __init__(self, result: Result, camera: Camera) -> None:
        self.camera = camera.resized(SIZE)
        self.rays = camera.rays(SIZE)
        depth = sampled(result.relative_depth)
        self.surface = np.isfinite(depth)
        self.confidence = sampled(result.confidence)
        self.trusted = self.surface & (self.confidence > _LEAST_CONFIDENCE) & camera.usable(SIZE)
        self.depth = np.where(self.surface, depth, depth.max(where=self.surface, initial=1e-3))
        self.log_depth = np.log(self.depth)
        self.normals = sampled(result.normals)
        small = cv2.resize(result.enhanced, (4 * SIZE[0], 4 * SIZE[1]))
        self.colours = cv2.resize(small, SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        self.seabeds: dict[bytes, tuple[Floats, Floats] | str] = {}  # by the direction of "down"

    @cached_property
    def points(self) -> Floats:
        return np.dstack([self.rays * self.depth[..., None], self.depth])

    @cached_property
    def _texture(self) -> Floats:
        grey = cv2.cvtColor(self.colours, cv2.COLOR_RGB2GRAY)
        return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.blur(grey, (11, 11))

    def locate(self, points: Floats) -> tuple[Floats, Mask]:
        """The pixels of n x 3 points, and which of them the picture shows."""
        ahead = np.isfinite(points).all(1) & (points[:, 2] > 0.05)
        points = np.where(ahead[:, None], points, (0, 0, 1))
        pixels = self.camera.project(points)
        inside = ahead & ((pixels > -0.5) & (pixels < np.array(SIZE) - 0.5)).all(1)
        pixels = np.where(inside[:, None], pixels, 0)
        # A lens polynomial can fold a point far outside the view back into the picture.
        column, row = np.rint(pixels).astype(int).T
        ray = self.rays[row, column]
        slack = 0.1 * (1 + (ray**2).sum(1))
        return pixels, inside & (np.abs(ray - points[:, :2] / points[:, 2:]).max(1) < slack)

    def change_from(self, before: "Glimpse") -> float | None:
        """How much larger this frame's log depths are than the last one's.

        None if the two do not show the same scene.
        """
        inner = np.s_[_SEARCH:-_SEARCH, _SEARCH:-_SEARCH]
        x = y = _SEARCH
        # Bare sand has no texture to match; then the depths alone must agree.
        if max(self._texture[inner].std(), before._texture[inner].std()) > 1.5:
            match = cv2.matchTemplate(before._texture, self._texture[inner], cv2.TM_CCOEFF_NORMED)
            _, likeness, _, (x, y) = cv2.minMaxLoc(match)
            if likeness < 0.5:
                return None
        moved = np.s_[y : y + SIZE[1] - 2 * _SEARCH, x : x + SIZE[0] - 2 * _SEARCH]
        both = self.trusted[inner] & before.trusted[moved]
        if both.mean() < 0.03:
            return None
        change = (self.log_depth[inner] - before.log_depth[moved])[both]
        if np.median(np.abs(change - np.median(change))) > 0.15:
            return None
        # Pixel for pixel, not surface for surface: a vehicle nears each surface that it follows,
        # while the seabed as a whole stays as far away as it was.
        still = self.trusted & before.trusted
        return float(np.median((self.log_depth - before.log_depth)[still])) if still.any() else None
