"""Depth in metres, and the point cloud. This is where depth's validity is defined."""

import cv2
import numpy as np

from aquamds_ros import frames
from aquamds_ros.arrays import Floats
from aquamds_ros.geometry.camera import Camera
from aquamds_ros.geometry.tracker import Scale
from aquamds_ros.pipeline import Result

LEAST_CONFIDENCE = 0.5  # an expected error of about a fifth
CLEAR_WAY = 0.9  # the probability of open water above which depth is +inf
_MOST_STEP = 1.1  # between neighbouring depths; past it, a pixel flies between two surfaces

# PCL's field names. `rgb` is packed as 0x00RRGGBB.
POINT = np.dtype(
    [
        (name, "<u4" if name == "rgb" else "<f4")
        for name in ("x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z")
    ]
)


def metric_depth(
    result: Result, camera: Camera, scale: Scale, min_confidence: float = LEAST_CONFIDENCE
) -> Floats:
    """z in metres, after REP 117: +inf only on confident open water, and NaN wherever in doubt."""
    size = frames.size_of(result.relative_depth)
    metres = result.relative_depth * np.float32(scale.factor)
    if scale.correction is not None:
        metres *= np.exp(cv2.resize(scale.correction, size))
    trusted = np.where(
        np.isinf(metres), result.open_water > CLEAR_WAY, result.confidence >= min_confidence
    )
    metres[~(trusted & camera.usable(size))] = np.nan
    return metres


def point_cloud(result: Result, camera: Camera, metres: Floats, stride: int = 1) -> Floats:
    """A POINT for every `stride`th row and column that has a depth and is clear of an edge."""
    size = frames.size_of(metres)
    around = np.ones((3, 3), np.uint8)
    depth = np.minimum(result.relative_depth, np.float32(1e6))
    step = cv2.dilate(depth, around) / cv2.erode(depth, around)
    kept = np.isfinite(metres) & (step < _MOST_STEP**2)
    if stride > 1:
        thinned = np.zeros_like(kept)
        thinned[::stride, ::stride] = kept[::stride, ::stride]
        kept = thinned
    colours = cv2.cvtColor(frames.shrink(result.enhanced, size), cv2.COLOR_RGB2BGRA)
    colours[..., 3] = 0
    index = np.flatnonzero(kept)
    points = np.empty((len(index), 7), np.float32)
    points[:, 2] = z = metres.take(index)
    points[:, 0], points[:, 1] = camera.rays(size).reshape(-1, 2).take(index, 0).T * z
    points[:, 3] = colours.view(np.float32).take(index)
    points[:, 4:] = result.normals.reshape(-1, 3).take(index, 0)
    return points.view(POINT)[:, 0]
