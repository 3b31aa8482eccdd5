"""Where each pixel looks."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from aquamds_ros.arrays import Floats, Size
from aquamds_ros.errors import InputError

ASSUMED_FIELD_OF_VIEW = 65.0  # degrees across the longer side: a wide lens behind a flat port


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels of a `width` x `height` picture, with pixel centres at integers."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        values = (self.fx, self.fy, self.cx, self.cy)
        if not all(map(math.isfinite, values)) or min(self.fx, self.fy) <= 0:
            raise InputError(f"intrinsics need finite values and fx, fy above 0, not {values}")

    @classmethod
    def from_field_of_view(
        cls, width: int, height: int, degrees: float = ASSUMED_FIELD_OF_VIEW
    ) -> "Camera":
        """A centred pinhole camera that sees `degrees` across its longer side."""
        focal = max(width, height) / 2 / math.tan(math.radians(degrees) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def rays(self, size: Size) -> Floats:
        """Read-only (x / z, y / z), h x w x 2, for a map of `size` that covers the picture."""
        return _rays(self, size)


@lru_cache(maxsize=16)
def _rays(camera: Camera, size: Size) -> Floats:
    u = (np.arange(size[0]) + 0.5) * camera.width / size[0] - 0.5
    v = (np.arange(size[1]) + 0.5) * camera.height / size[1] - 0.5
    grid = np.meshgrid((u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy)
    rays = np.stack(grid, axis=-1).astype(np.float32)
    rays.flags.writeable = False
    return rays
