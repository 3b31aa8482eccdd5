"""Scale from a beam, against the surface that the camera sees or has seen where it lands.

The direction from the camera to the beam's end needs no scale. The surface in that direction has a
range in the visual unit, and the end has one in metres.
"""

import math
from collections.abc import Sequence

import numpy as np

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.state import Landmarks
from aquamds_ros.scale.coarse_frame import CoarseFrame
from aquamds_ros.scale.filter import Rank, ScaleEstimate
from aquamds_ros.scale.measurements import Beam
from aquamds_ros.scale.visual_path import VisualPath

ON_OPEN_WATER = "the beam lands on open water, or where depth is uncertain"
_RANGE_STD = 0.03  # of a reading, and of the ground within its footprint
_LEAST_BIAS = 0.015
_SEARCH_RADIUS = math.radians(5)  # round a narrow beam, for landmarks
_FEWEST_LANDMARKS = 3
_DRIFT = 0.005  # of the path, for each second since a landmark was seen


def footprint(beam: Beam) -> tuple[Floats, float]:
    """The beam's end in metres, and the angular radius of its footprint as the camera sees it."""
    end = beam.origin + beam.distance * unit(np.asarray(beam.direction, float))
    spread = math.tan(min(beam.width, 1.5) / 2) * beam.distance
    return end, math.atan2(spread, math.hypot(*end))


def _echo_share(radius: float) -> float:
    """A sounder reports the first strong echo, which comes from the near part of its footprint."""
    return 0.5 - min(0.15, radius)


def in_view(beam: Beam, frame: CoarseFrame, frame_from_beam: Pose) -> ScaleEstimate | str | None:
    """Against a frame's depth. None if the beam lands outside the image.

    `frame_from_beam` is the camera's motion since the reading, in the frame's unit.
    """
    end, radius = footprint(beam)
    direction = frame_from_beam.rotate(unit(end))
    if not frame.locate((frame_from_beam.translation + direction * frame.typical_depth)[None])[1][
        0
    ]:
        return None
    points = frame.points - frame_from_beam.translation.astype(np.float32)
    ranges = np.sqrt(np.einsum("hwc,hwc->hw", points, points))
    cosines = points @ direction.astype(np.float32) / ranges
    inside = cosines >= min(math.cos(radius), np.partition(cosines, -5, axis=None)[-5])
    trusted = inside & frame.trusted
    if trusted.sum() < 0.3 * inside.sum():
        return ON_OPEN_WATER
    echo = np.quantile(ranges[trusted], _echo_share(radius))
    bias = max(float(frame.error[trusted].mean()), _LEAST_BIAS)
    return ScaleEstimate(math.log(math.hypot(*end) / echo), _RANGE_STD, bias, Rank.RANGE)


def remembered(
    beams: Sequence[Beam], landmarks: Landmarks, world_from_camera: Pose, path: VisualPath
) -> list[ScaleEstimate | None]:
    """Against triangulated points, in view or not. None for a beam that has too few near it."""
    points = landmarks.points - world_from_camera.translation
    ranges = np.sqrt(np.einsum("nc,nc->n", points, points))
    estimates: list[ScaleEstimate | None] = []
    for beam in beams:
        end, radius = footprint(beam)
        along = points @ world_from_camera.rotate(unit(end))
        near = np.flatnonzero(along > ranges * math.cos(max(radius, _SEARCH_RADIUS)))
        if len(near) < _FEWEST_LANDMARKS:
            estimates.append(None)
            continue
        near = near[np.argsort(ranges[near])]
        seen_at = landmarks.time[near]
        drift = np.hypot(path.unit_drift(seen_at), _DRIFT * (path.travel.times[-1] - seen_at))
        errors = np.hypot(landmarks.std[near], drift)
        weights = 1 / (errors**2 + _LEAST_BIAS**2)
        weights /= weights.sum()
        logs = np.log(along[near] if radius < _SEARCH_RADIUS else ranges[near])
        echo = np.interp(_echo_share(radius), np.cumsum(weights) - weights / 2, logs)
        # Uneven ground leaves it open which of these points the beam has met.
        bias = math.hypot(_LEAST_BIAS, weights @ errors, weights @ np.abs(logs - echo))
        log_scale = math.log(math.hypot(*end)) - float(echo)
        estimates.append(ScaleEstimate(log_scale, _RANGE_STD, bias, Rank.RANGE))
    return estimates


def combined(estimates: Sequence[ScaleEstimate]) -> ScaleEstimate:
    """One estimate from a DVL's beams: the median of those that are nearly as good as the best."""
    best = min(estimate.bias for estimate in estimates)
    values = [estimate.log_scale for estimate in estimates if estimate.bias <= 2 * best]
    std = _RANGE_STD / math.sqrt(len(values))
    return ScaleEstimate(float(np.median(values)), std, best, Rank.RANGE)
