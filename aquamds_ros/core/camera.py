"""Where each pixel looks."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Mask, Size
from aquamds_ros.core.errors import InputError

ASSUMED_FIELD_OF_VIEW = 65.0  # degrees across the longer side: a wide lens behind a flat port
_COEFFICIENTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_WIDEST = math.tan(math.radians(80))  # further off the axis, z says nothing about distance


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels of a `width` x `height` image, with pixel centres at integers."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        values = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not all(map(math.isfinite, values)) or min(self.fx, self.fy) <= 0:
            raise InputError(f"intrinsics need finite values and fx, fy above 0, not {values}")
        if self.width < 1 or self.height < 1:
            raise InputError(
                f"the calibration is for an empty image ({self.width} x {self.height})"
            )
        if self.distortion_model not in _COEFFICIENTS:
            raise InputError(
                f"unknown distortion model {self.distortion_model!r}; "
                f"known: {', '.join(_COEFFICIENTS)}"
            )
        if self._distorts and len(self.distortion) not in _COEFFICIENTS[self.distortion_model]:
            raise InputError(
                f"{self.distortion_model} cannot have {len(self.distortion)} coefficients"
            )

    @classmethod
    def from_field_of_view(
        cls, width: int, height: int, degrees: float = ASSUMED_FIELD_OF_VIEW
    ) -> "Camera":
        """A centred pinhole camera that sees `degrees` across its longer side."""
        focal = max(width, height) / 2 / math.tan(math.radians(degrees) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    @property
    def _distorts(self) -> bool:
        return any(self.distortion) or self.distortion_model == "equidistant"

    def resized(self, size: Size) -> "Camera":
        """The same view in an image of another size or shape."""
        x, y = size[0] / self.width, size[1] / self.height
        return replace(
            self,
            width=size[0],
            height=size[1],
            fx=self.fx * x,
            fy=self.fy * y,
            cx=(self.cx + 0.5) * x - 0.5,
            cy=(self.cy + 0.5) * y - 0.5,
        )

    def cropped(self, left: int, top: int, size: Size) -> "Camera":
        return replace(self, width=size[0], height=size[1], cx=self.cx - left, cy=self.cy - top)

    def rays(self, size: Size) -> Floats:
        """Read-only (x / z, y / z), h x w x 2, for a map of `size` that covers the image."""
        return _rays(self, size)[0]

    def usable(self, size: Size) -> Mask:
        """Where `rays` can be trusted: not a fisheye's rim, nor where a lens model folds back."""
        return _rays(self, size)[1]

    def project(self, points: Floats) -> Floats:
        """The pixels, n x 2, of n x 3 points in front of the camera."""
        flat = np.ascontiguousarray(points[:, None, :2] / points[:, None, 2:], np.float64)
        if not self._distorts or not len(points):
            return flat[:, 0] * (self.fx, self.fy) + (self.cx, self.cy)
        coefficients, still = np.array(self.distortion), np.zeros(3)
        if self.distortion_model == "equidistant":
            return cv2.fisheye.distortPoints(flat, self.matrix, coefficients).reshape(-1, 2)
        ahead = np.dstack([flat, np.ones(flat.shape[:2])])
        return cv2.projectPoints(ahead, still, still, self.matrix, coefficients)[0].reshape(-1, 2)


@lru_cache(maxsize=16)
def _rays(camera: Camera, size: Size) -> tuple[Floats, Mask]:
    camera = camera.resized(size)
    pixels = np.stack(np.meshgrid(*(np.arange(side, dtype=np.float64) for side in size)), -1)
    rays = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    usable = np.ones(size[::-1], bool)
    if camera._distorts:
        rays = _undistorted(camera, pixels, rays)
        back = camera.project(np.dstack([rays, usable]).reshape(-1, 3)).reshape(pixels.shape)
        usable = np.abs(back - pixels).max(-1) < 0.5
    rays = rays.astype(np.float32)
    rays.flags.writeable = usable.flags.writeable = False
    return rays, usable


def _undistorted(camera: Camera, pixels: Floats, pinhole: Floats) -> Floats:
    arguments = pixels.reshape(-1, 1, 2), camera.matrix, np.array(camera.distortion)
    if camera.distortion_model == "equidistant":
        rays = cv2.fisheye.undistortPoints(*arguments)
    else:
        # The default five iterations leave pixels of error in a wide lens's corners. OpenCV 5
        # merged the function that takes more into the plain one.
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3
        rays = undistort(*arguments, R=np.eye(3), P=np.eye(3), criteria=criteria)
    rays = rays.reshape(pixels.shape)
    outside = ~(np.linalg.norm(rays, axis=-1) < _WIDEST)
    rays[outside] = (
        pinhole[outside] * _WIDEST / np.linalg.norm(pinhole[outside], axis=-1, keepdims=True)
    )
    return rays
