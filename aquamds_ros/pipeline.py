"""One frame in; the enhanced image, depth, normals and confidence out."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import BackendError, InputError
from aquamds_ros.core.images import check_frame
from aquamds_ros.core.result import OPEN_WATER, Result
from aquamds_ros.inference.backends import open_backend
from aquamds_ros.inference.model import MAP_SIZE, SHIPPED_MODEL
from aquamds_ros.inference.protocol import Backend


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
        `full_resolution`, the enhanced image has the maps' size, which saves time.
        """
        check_frame(rgb)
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
        return Camera.from_field_of_view(*size_of(rgb))
    if np.shape(intrinsics) != (4,):
        raise InputError(f"intrinsics must be (fx, fy, cx, cy), not shape {np.shape(intrinsics)}")
    fx, fy, cx, cy = map(float, intrinsics)
    return Camera(*size_of(rgb), fx, fy, cx, cy)
