"""Colour and depth as an RGB-D camera gives them: one size, no distortion, square pixels."""

from functools import lru_cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.images import shrink
from aquamds_ros.depth.cloud import clear_of_edges


@lru_cache(maxsize=4)
def rectified_camera(camera: Camera, longer_side: int) -> Camera:
    """A pinhole camera no larger than `camera`, all of whose view the lens covers.

    It is no wider than the focal length alone gives, or a fisheye's rim would fill the image.
    """
    first, last = np.full(2, -0.5), np.array(camera.size) - 0.5
    centre, focals = (camera.cx, camera.cy), (camera.fx, camera.fy)
    low, high = (first - centre) / focals, (last - centre) / focals
    for axis in (0, 1):
        near, far = np.linspace(first, last, 33), np.linspace(first, last, 33)
        near[:, axis], far[:, axis] = first[axis], last[axis]
        low[axis] = max(low[axis], camera.unproject(near)[:, axis].max())
        high[axis] = min(high[axis], camera.unproject(far)[:, axis].min())
    focal = float(min(longer_side, max(camera.size)) / (high - low).max())
    width, height = (max(1, round(side)) for side in (high - low) * focal)
    cx, cy = ((np.array([width, height]) - 1 - (high + low) * focal) / 2).tolist()
    return Camera(width, height, focal, focal, cx, cy)


def rectified_image(rgb: Bytes, camera: Camera, pinhole: Camera) -> Bytes:
    small = shrink(rgb, pinhole.size)
    if not any(camera.distortion) and camera.distortion_model != "equidistant":
        return small
    return cv2.remap(small, *_lookup(camera, pinhole.size, pinhole), cv2.INTER_LINEAR)


def rectified_depth(depth: Floats, camera: Camera, pinhole: Camera) -> Floats:
    """NaN stays NaN, and edges become NaN, so that no depth is blended from two surfaces."""
    smooth = np.where(clear_of_edges(depth), depth, np.float32(np.nan))
    return cv2.remap(smooth, *_lookup(camera, size_of(depth), pinhole), cv2.INTER_LINEAR)


@lru_cache(maxsize=4)
def _lookup(camera: Camera, size: Size, pinhole: Camera) -> tuple[Floats, Floats]:
    """For each of the pinhole's pixels, its x and y in the camera's image, resized to `size`."""
    source = camera.resized(size)
    model = cv2.fisheye if camera.distortion_model == "equidistant" else cv2
    coefficients = np.array(source.distortion or (0.0,) * 4)
    x, y = model.initUndistortRectifyMap(
        source.matrix, coefficients, np.eye(3), pinhole.matrix, pinhole.size, cv2.CV_32FC1
    )
    # The outer half of an edge pixel is still that pixel.
    return x.clip(0, size[0] - 1), y.clip(0, size[1] - 1)
