"""Metric depth. This is where depth's validity is defined."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.result import Result
from aquamds_ros.scale.tracker import Scale

LEAST_CONFIDENCE = 0.5  # an expected error of about a fifth
CLEAR_WAY = 0.9  # the probability of open water above which depth is +inf


def metric_depth(
    result: Result, camera: Camera, scale: Scale, min_confidence: float = LEAST_CONFIDENCE
) -> Floats:
    """z in metres, after REP 117: +inf only on confident open water, and NaN wherever uncertain."""
    size = size_of(result.relative_depth)
    metres = result.relative_depth * np.float32(scale.factor)
    if scale.correction is not None:
        metres *= np.exp(cv2.resize(scale.correction, size))
    trusted = np.where(
        np.isinf(metres), result.open_water > CLEAR_WAY, result.confidence >= min_confidence
    )
    metres[~(trusted & camera.usable(size))] = np.nan
    return metres
