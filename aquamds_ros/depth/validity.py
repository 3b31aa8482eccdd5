"""Metric depth. This is where depth's validity is defined."""

import math

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.scale.coarse_frame import DepthMaps
from aquamds_ros.scale.tracker import Scale
from aquamds_ros.scale.uncertainty import confidence_of, error_of

LEAST_CONFIDENCE = 0.5  # an expected error of a fifth
_ANCHOR_ERROR = 0.1  # of a surface that only a sensor has found


def apply_scale(
    result: DepthMaps, camera: Camera, scale: Scale, min_confidence: float = LEAST_CONFIDENCE
) -> tuple[Floats, Floats]:
    """z in metres, and a confidence that allows for the scale's error too.

    Depth is NaN where it is uncertain, and on open water: looks cannot prove that the way is clear.
    """
    size = size_of(result.relative_depth)
    depth = result.relative_depth * np.float32(scale.factor)
    variance = np.square(error_of(result.confidence))
    if scale.correction is not None:
        depth *= np.exp(cv2.resize(scale.correction.log_depth, size))
        variance *= 1 - cv2.resize(scale.correction.explained, size)
    variance += np.float32(scale.std**2)
    if scale.anchors is not None and len(scale.anchors):
        found = _drawn(scale.anchors, camera.resized(size))
        outranks = np.isinf(depth) & (found > 0)
        depth[outranks], variance[outranks] = found[outranks], _ANCHOR_ERROR**2
    surface = np.isfinite(depth) & camera.usable(size)
    confidence = confidence_of(np.sqrt(variance)) * surface
    depth[~surface | (confidence < min_confidence)] = np.nan
    return depth, confidence


def metric_depth(
    result: DepthMaps, camera: Camera, scale: Scale, min_confidence: float = LEAST_CONFIDENCE
) -> Floats:
    """z in metres; NaN on open water, and wherever confidence is under `min_confidence`."""
    return apply_scale(result, camera, scale, min_confidence)[0]


def _drawn(anchors: Floats, camera: Camera) -> Floats:
    """A disc of depth for each, the nearest on top, and zero elsewhere."""
    anchors = anchors[anchors[:, 2] > 0.1 * np.abs(anchors[:, :2]).max(1)]
    anchors = anchors[np.argsort(-anchors[:, 2])]
    depth = np.zeros(camera.size[::-1], np.float32)
    pixels = np.clip(camera.project(anchors[:, :3]), -1e4, 1e4)
    for (x, y), (z, radius) in zip(pixels.tolist(), anchors[:, 2:].tolist(), strict=True):
        axes = round(math.tan(radius) * camera.fx), round(math.tan(radius) * camera.fy)
        cv2.ellipse(depth, (round(x), round(y)), axes, 0, 0, 360, z, cv2.FILLED)
    return depth
