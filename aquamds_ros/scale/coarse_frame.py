"""A frame's geometry, small enough to keep for a while and to search many times."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Mask
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.result import Result

SIZE = (64, 48)
_LEAST_CONFIDENCE = 0.3


class Seabed(NamedTuple):
    point: Floats  # a near one
    normal: Floats  # downward
    flat: float  # the share of the surfaces in view that lie on this plane


def sampled(values: Floats) -> Floats:
    return cv2.resize(values, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)


class CoarseFrame:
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
        small = cv2.resize(small, (2 * SIZE[0], 2 * SIZE[1]))
        self.grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)  # at twice SIZE
        self.colours = cv2.resize(small, SIZE).astype(np.float32)
        self.seabeds: dict[bytes, Seabed | str] = {}  # by the direction of "down"

    @cached_property
    def points(self) -> Floats:
        return np.dstack([self.rays * self.depth[..., None], self.depth])

    @cached_property
    def texture(self) -> Floats:
        grey = cv2.cvtColor(self.colours, cv2.COLOR_RGB2GRAY)
        return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.blur(grey, (11, 11))

    def locate(self, points: Floats) -> tuple[Floats, Mask]:
        """The pixels of n x 3 points, and which of them the image shows."""
        ahead = np.isfinite(points).all(1) & (points[:, 2] > 0.05)
        points = np.where(ahead[:, None], points, (0, 0, 1))
        pixels = self.camera.project(points)
        inside = ahead & ((pixels > -0.5) & (pixels < np.array(SIZE) - 0.5)).all(1)
        pixels = np.where(inside[:, None], pixels, 0)
        # A lens polynomial can fold a point far outside the view back into the image.
        column, row = np.rint(pixels).astype(int).T
        ray = self.rays[row, column]
        slack = 0.1 * (1 + (ray**2).sum(1))
        return pixels, inside & (np.abs(ray - points[:, :2] / points[:, 2:]).max(1) < slack)
