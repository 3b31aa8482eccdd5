"""Colour and depth as an RGB-D camera gives them: one size, no distortion, square pixels."""

from functools import lru_cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.images import shrink
from aquamds_ros.depth.cloud import clear_of_edges


def rectified_camera(camera: Camera, longer_side: int) -> Camera:
    """The pinhole camera that agrees with `camera` at its centre, no larger than it."""
    width, height = camera.width / camera.fx, camera.height / camera.fy
    focal = min(longer_side, max(camera.size)) / max(width, height)
    size = max(1, round(width * focal)), max(1, round(height * focal))
    centred = camera.resized(size)
    return Camera(*size, focal, focal, centred.cx, centred.cy)


def rectified_image(rgb: Bytes, camera: Camera, pinhole: Camera) -> Bytes:
    """Black where the lens sees nothing."""
    small = shrink(rgb, pinhole.size)
    if not any(camera.distortion) and camera.distortion_model != "equidistant":
        return small
    return cv2.remap(small, *_lookup(camera, pinhole.size, pinhole), cv2.INTER_LINEAR)


def rectified_depth(depth: Floats, camera: Camera, pinhole: Camera) -> Floats:
    """NaN stays NaN, and edges become NaN, so that no depth is blended from two surfaces."""
    smooth = np.where(clear_of_edges(depth), depth, np.float32(np.nan))
    lookup = _lookup(camera, size_of(depth), pinhole)
    return cv2.remap(smooth, *lookup, cv2.INTER_LINEAR, borderValue=np.nan)


@lru_cache(maxsize=4)
def _lookup(camera: Camera, size: Size, pinhole: Camera) -> tuple[Floats, Floats]:
    """For each of the pinhole's pixels, its x and y in the camera's image, resized to `size`."""
    source = camera.resized(size)
    model = cv2.fisheye if camera.distortion_model == "equidistant" else cv2
    coefficients = np.array(source.distortion or (0.0,) * 4)
    x, y = model.initUndistortRectifyMap(
        source.matrix, coefficients, np.eye(3), pinhole.matrix, pinhole.size, cv2.CV_32FC1
    )
    for places, side in zip((x, y), size, strict=True):
        # The outer half of an edge pixel is still that pixel.
        np.copyto(places, places.clip(0, side - 1.001), where=abs(2 * places + 1 - side) <= side)
    return x, y
