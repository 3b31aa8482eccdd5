"""The point cloud."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.images import shrink
from aquamds_ros.scale.coarse_frame import DepthMaps

_MOST_STEP = 1.1  # between neighbouring depths; past it, a pixel flies between two surfaces

# PCL's field names. `rgb` is packed as 0x00RRGGBB.
POINT = np.dtype(
    [
        (name, "<u4" if name == "rgb" else "<f4")
        for name in ("x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z")
    ]
)


def clear_of_edges(depth: Floats) -> Mask:
    """False next to a step in depth, and next to NaN or infinity."""
    around, depth = np.ones((3, 3), np.uint8), np.fmin(depth, np.float32(1e6))
    return cv2.dilate(depth, around) < _MOST_STEP**2 * cv2.erode(depth, around)


def point_cloud(result: DepthMaps, camera: Camera, metres: Floats, stride: int = 1) -> Floats:
    """A POINT for every `stride`th row and column that has a depth and is clear of an edge."""
    size = size_of(metres)
    kept = np.isfinite(metres) & clear_of_edges(result.relative_depth)
    if stride > 1:
        thinned = np.zeros_like(kept)
        thinned[::stride, ::stride] = kept[::stride, ::stride]
        kept = thinned
    colours = cv2.cvtColor(shrink(result.enhanced_small, size), cv2.COLOR_RGB2BGRA)
    colours[..., 3] = 0
    index = np.flatnonzero(kept)
    points = np.empty((len(index), 7), np.float32)
    points[:, 2] = z = metres.take(index)
    points[:, 0], points[:, 1] = camera.rays(size).reshape(-1, 2).take(index, 0).T * z
    points[:, 3] = colours.view(np.float32).take(index)
    points[:, 4:] = result.normals.reshape(-1, 3).take(index, 0)
    return points.view(POINT)[:, 0]
