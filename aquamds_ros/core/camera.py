"""Where each pixel looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import dropwhile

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
        return _resized(self, tuple(size))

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
        x, y, z = np.asarray(points, np.float64).T
        return np.column_stack(self.distort(x / z, y / z))

    def unproject(self, pixels: Floats) -> Floats:
        """(x / z, y / z), float64, for pixels with x and y last."""
        pixels = np.asarray(pixels, np.float64)
        rays = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return _undistorted(self, pixels, rays) if self._distorts and pixels.size else rays

    def distort(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The columns and rows of the rays (x, y, 1), by OpenCV's lens models.

        cv2.projectPoints also works out their Jacobian, and takes 50 times as long on a map.
        """
        if self.distortion_model == "equidistant":
            radius = np.sqrt(x * x + y * y + 1e-16)
            angle = np.arctan(radius)
            gain = _series(angle * angle, self.distortion) * angle / radius
            x, y = x * gain, y * gain
        elif self._distorts:
            x, y = _brown_conrady(x, y, (*self.distortion, *[0.0] * 14)[:14])
        return x * float(self.fx) + float(self.cx), y * float(self.fy) + float(self.cy)


def _series(square: Floats, coefficients: Sequence[float]) -> Floats | float:
    """1 + c0 s + c1 s^2 + ..."""
    total: Floats | float = 0.0
    for coefficient in dropwhile(lambda value: value == 0, reversed(coefficients)):
        total = (total + coefficient) * square
    return total + 1


def _brown_conrady(x: Floats, y: Floats, coefficients: Sequence[float]) -> tuple[Floats, Floats]:
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tilt_x, tilt_y = coefficients
    square = np.minimum(x * x + y * y, 1e4)  # float32 would overflow far outside the view
    gain = _series(square, (k1, k2, k3)) / _series(square, (k4, k5, k6))
    if not any((p1, p2, s1, s2, s3, s4, tilt_x, tilt_y)):
        return x * gain, y * gain
    gain = gain + 2 * p1 * y + 2 * p2 * x
    x = x * gain + square * (p2 + s1 + s2 * square)
    y = y * gain + square * (p1 + s3 + s4 * square)
    if not (tilt_x or tilt_y):
        return x, y
    cos_x, cos_y, sin_x, sin_y = (f(t) for f in (math.cos, math.sin) for t in (tilt_x, tilt_y))
    z = sin_y * x - cos_y * sin_x * y + cos_y * cos_x
    return cos_x * x / z, (cos_y * y - sin_x * sin_y * x) / z


@lru_cache(maxsize=64)
def _resized(camera: Camera, size: Size) -> Camera:
    x, y = size[0] / camera.width, size[1] / camera.height
    return replace(
        camera,
        width=size[0],
        height=size[1],
        fx=camera.fx * x,
        fy=camera.fy * y,
        cx=(camera.cx + 0.5) * x - 0.5,
        cy=(camera.cy + 0.5) * y - 0.5,
    )


@lru_cache(maxsize=16)
def _rays(camera: Camera, size: Size) -> tuple[Floats, Mask]:
    camera = camera.resized(size)
    pixels = np.stack(np.meshgrid(*(np.arange(side, dtype=np.float64) for side in size)), -1)
    rays = camera.unproject(pixels)
    usable = np.ones(size[::-1], bool)
    if camera._distorts:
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
