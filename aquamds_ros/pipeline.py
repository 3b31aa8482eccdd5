"""One frame in; the enhanced picture, depth, normals and confidence out."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros import frames
from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.backends import open_backend
from aquamds_ros.backends.protocol import Backend
from aquamds_ros.errors import BackendError, InputError
from aquamds_ros.geometry.camera import Camera
from aquamds_ros.model import MAP_SIZE, SHIPPED_MODEL

OPEN_WATER = 0.5  # the probability above which relative depth is +inf


@dataclass(frozen=True)
class Result:
    """The h x w maps cover the whole frame, whatever its shape."""

    enhanced: Bytes  # H x W x 3, RGB
    relative_depth: Floats  # h x w: z up to one factor; +inf on open water
    normals: Floats  # h x w x 3: unit, optical frame, facing the camera
    confidence: Floats  # h x w in 0..1: how far to trust relative_depth, be it finite or +inf
    open_water: Floats  # h x w in 0..1: the probability that the pixel shows only water


class Pipeline:
    """Runs a model on frames. A call depends on no earlier call."""

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        backend: str | Backend = "auto",
        threads: int | None = None,
        precision: str = "fp16",
    ) -> None:
        if threads is not None:
            if threads < 1:
                raise InputError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)  # OpenCV has one pool for the whole process
        if isinstance(backend, str):
            backend = open_backend(backend, Path(model or SHIPPED_MODEL), threads, precision)
        self.backend = backend

    def __call__(
        self,
        rgb: Bytes,
        intrinsics: Sequence[float] | Camera | None = None,
        *,
        full_resolution: bool = True,
    ) -> Result:
        """Process an H x W x 3 uint8 RGB frame.

        `intrinsics` is (fx, fy, cx, cy) or a Camera; only the normals depend on it. Without
        `full_resolution`, the enhanced picture has the maps' size, which saves time.
        """
        frames.check_frame(rgb)
        rays = _camera(rgb, intrinsics).rays(MAP_SIZE)
        enhanced, maps = self.backend(rgb, rays, full_resolution)
        if not all(np.isfinite(values).all() for values in maps):
            raise BackendError(f"the {self.backend.name} back end returned NaN or infinity")
        maps.depth[maps.open_water > OPEN_WATER] = np.inf
        return Result(enhanced, maps.depth, maps.normals, maps.confidence, maps.open_water)


def _camera(rgb: Bytes, intrinsics: Sequence[float] | Camera | None) -> Camera:
    if isinstance(intrinsics, Camera):
        return intrinsics
    if intrinsics is None:
        return Camera.from_field_of_view(*frames.size_of(rgb))
    if np.shape(intrinsics) != (4,):
        raise InputError(f"intrinsics must be (fx, fy, cx, cy), not shape {np.shape(intrinsics)}")
    fx, fy, cx, cy = map(float, intrinsics)
    return Camera(*frames.size_of(rgb), fx, fy, cx, cy)
