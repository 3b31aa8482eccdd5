"""A frame's geometry, small enough to keep for a while and to search many times."""

from functools import cached_property
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask
from aquamds_ros.core.camera import Camera
from aquamds_ros.scale.uncertainty import error_of

SIZE = (64, 48)
_LEAST_CONFIDENCE = 0.3


class DepthMaps(Protocol):
    """What is read of a `Result`. Its confidence leaves out the scale's error."""

    @property
    def enhanced_small(self) -> Bytes: ...
    @property
    def relative_depth(self) -> Floats: ...
    @property
    def normals(self) -> Floats: ...
    @property
    def confidence(self) -> Floats: ...


class Seabed(NamedTuple):
    point: Floats  # a near one
    normal: Floats  # downward
    flat: float  # the share of the surfaces in view that lie on this plane


def sampled(values: Floats) -> Floats:
    """The pixel nearest to each centre. OpenCV's versions disagree on which that is."""
    rows, columns = (
        ((np.arange(side) + 0.5) * length / side).astype(int)
        for side, length in zip(SIZE[::-1], values.shape, strict=False)
    )
    return values[rows][:, columns]


class CoarseFrame:
    def __init__(self, result: DepthMaps, camera: Camera) -> None:
        self.camera = camera.resized(SIZE)
        self.rays = camera.rays(SIZE)
        depth = sampled(result.relative_depth)
        self.surface = np.isfinite(depth)
        confidence = sampled(result.confidence)
        self.error = error_of(confidence)
        self.trusted = self.surface & (confidence > _LEAST_CONFIDENCE) & camera.usable(SIZE)
        self.depth = np.where(self.surface, depth, depth.max(where=self.surface, initial=1e-3))
        self.log_depth = np.log(self.depth)
        self.seabeds: dict[bytes, Seabed | str] = {}  # by the direction of "down"
        self._result: DepthMaps | None = result

    def detached(self) -> "CoarseFrame":
        """With all that it needs of the result copied, so that the full image can be freed."""
        _ = self.normals, self.grey
        self._result = None
        return self

    @cached_property
    def normals(self) -> Floats:
        assert self._result
        return sampled(self._result.normals)

    @cached_property
    def grey(self) -> Bytes:
        """At twice SIZE."""
        assert self._result
        small = cv2.resize(self._result.enhanced_small, (2 * SIZE[0], 2 * SIZE[1]))
        return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)

    @cached_property
    def typical_depth(self) -> float:
        return float(np.median(self.depth))

    @cached_property
    def points(self) -> Floats:
        return np.dstack([self.rays * self.depth[..., None], self.depth])

    @cached_property
    def texture(self) -> Floats:
        grey = cv2.resize(self.grey, SIZE).astype(np.float32)
        return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.blur(grey, (11, 11))

    def locate(self, points: Floats) -> tuple[Floats, Mask]:
        """The pixels of n x 3 points, and which of them the image shows."""
        ahead = np.isfinite(points).all(1) & (points[:, 2] > 0.01 * np.abs(points).max(1))
        points = np.where(ahead[:, None], points, (0, 0, 1))
        pixels = self.camera.project(points)
        inside = ahead & ((pixels > -0.5) & (pixels < np.array(SIZE) - 0.5)).all(1)
        pixels = np.where(inside[:, None], pixels, 0)
        # A lens polynomial can fold a point far outside the view back into the image.
        column, row = np.rint(pixels).astype(int).T
        ray = self.rays[row, column]
        slack = 0.1 * (1 + (ray**2).sum(1))
        return pixels, inside & (np.abs(ray - points[:, :2] / points[:, 2:]).max(1) < slack)
