"""Metres for each unit of a map: from a log, a bag's sensors, or a known length."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.core.pose import Pose
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.depth_maps import DepthMaps
from aquamds_ros.mapping.rectified import sample
from aquamds_ros.odometry.state import Landmarks

POINT_STD = 0.005  # of log depth, after the global adjustment
MAX_SCATTER = 0.15  # of log scale among readings; above it, they are not of this dive
_REACH = 3.0  # median depths from the camera, within which a beam is looked for
_FEWEST_READINGS = 3
_MOST_READINGS = 300
_LOOKS_DOWN, _LOOKS_AHEAD = math.radians(20), math.radians(40)  # from straight down
_BEAM_ANGLES = np.radians(
    [0, 22.5, 30]
).tolist()  # an echo sounder; Water Linked's DVLs; Teledyne's
_NEAREST, _NEARBY = (
    15,
    0.3,
)  # points that give the ground at a beam; the tangent of their angle to it
_CLEARLY_BETTER = 1.5  # times less scatter
_ALTIMETER_BIAS = 0.03  # the speed of sound, and a log does not say where the altimeter sits
_CLICK_STD = 1.0  # pixels of the input
_DEPTH_STD = 0.01


class MetricScale(NamedTuple):
    factor: float
    std: float  # of its log
    source: str
    travelled: bool = False  # measured along the path, and so whatever the focal length


class Ground:
    """A map's points, as the runtime's ranging takes them."""

    def __init__(self, sparse: SparseMap) -> None:
        self._points, self._tree = sparse.points, KDTree(sparse.points)

    def around(self, pose: Pose, time: float) -> Landmarks:
        points = self._points[self._tree.query_ball_point(pose.translation, _REACH)]
        return Landmarks(points, np.full(len(points), POINT_STD), np.full(len(points), time))


def robust_mean(values: Floats) -> tuple[float, float]:
    """The mean without outliers, and the std that the median absolute deviation gives."""
    deviations = np.abs(values - np.median(values))
    std = 1.48 * float(np.median(deviations))
    return float(values[deviations <= 3 * std].mean()), std


def from_altitudes(sparse: SparseMap, poses: list[Pose], altitudes: Floats) -> MetricScale | str:
    """Down is along a camera that looks down, or else the map's own.

    A log does not say whether an echo sounder or a DVL made it. Over level ground that makes no
    difference, and over uneven ground the right one fits the readings clearly better.
    """
    known = np.flatnonzero(np.isfinite(altitudes))
    if len(known) < _FEWEST_READINGS:
        return f"the log has an altitude for fewer than {_FEWEST_READINGS} of this map's frames"
    tilt = math.acos(np.clip(np.median([-pose.rotation[2, 2] for pose in poses]), -1, 1))
    ground, readings = Ground(sparse), []
    for index in known[:: len(known) // _MOST_READINGS + 1]:
        pose = poses[index]
        down = np.array([0, 0, 1.0]) if tilt < _LOOKS_DOWN else -pose.rotation[2]
        below = _heights(pose.inverse().transform(ground.around(pose, 0).points), down)
        readings.append(np.log(altitudes[index] / below))
    found = [logs[np.isfinite(logs)] for logs in np.transpose(readings)]
    enough = max(_FEWEST_READINGS, max(map(len, found)) / 2)
    fits = {
        a: robust_mean(logs)
        for a, logs in zip(_BEAM_ANGLES, found, strict=True)
        if len(logs) >= enough
    }
    if not fits:
        return "the camera never saw the ground that the altimeter measured"
    angle = min(fits, key=lambda angle: fits[angle][1] * (_CLEARLY_BETTER if angle else 1))
    middle, scatter = fits[angle]
    if scatter > MAX_SCATTER:
        return f"the log's altitudes differ by {scatter:.0%} from the map's; is it this dive's?"
    # A tilted camera over level ground looks the same as a plumb one over a slope.
    slope = 1 - math.cos(tilt) if tilt < _LOOKS_AHEAD else 0
    sensor = np.ptp([fit[0] for fit in fits.values()]) / 2
    std = math.hypot(_ALTIMETER_BIAS, scatter / math.sqrt(min(enough, 10)), slope, sensor)
    return MetricScale(
        math.exp(middle), std, "the altitude log" + ", read as a DVL's" * bool(angle)
    )


def _heights(points: Floats, down: Floats) -> Floats:
    """What each kind of altimeter would read: the mean drop under four beams in an X, or NaN.

    A DVL's beams are wider apart than most cameras see, so ground nearby stands in for theirs.
    """
    ahead = unit(np.cross(down, (1, 0, 0)))
    points = points @ np.column_stack([np.cross(down, ahead), ahead, down])
    points = points[points[:, 2] > 1e-3]
    if len(points) < _NEAREST:
        return np.full(len(_BEAM_ANGLES), np.nan)
    corners = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / math.sqrt(2)
    beams = np.tan(_BEAM_ANGLES)[:, None, None] * corners
    gaps, rows = KDTree(points[:, :2] / points[:, 2:]).query(beams, _NEAREST)
    seen = (gaps[..., _NEAREST // 2] < _NEARBY).all(1)
    return np.where(seen, np.median(points[rows, 2], 2).mean(1), np.nan)


def from_length(
    depths: DepthMaps, view_id: int, rays: Floats, metres: float, pixels_apart: float
) -> MetricScale | str:
    """`rays` are the two ends' (x / z, y / z) in the view."""
    ends = np.column_stack([rays, np.ones(2)])
    pixels = depths.camera.project(ends)[None].astype(np.float32)
    depth, weight, _ = depths.checked(view_id)
    if sample((weight > 0).astype(np.float32), pixels).min() < 0.5:
        return "an end of the known length lies where depth could not be measured"
    points = ends * sample(depth, pixels)[0, :, None]
    length = float(np.linalg.norm(points[0] - points[1]))
    # An error in one end's depth matters as far as the length runs along the line of sight.
    along = abs(unit(points[0] - points[1]) @ unit(points.mean(0)))
    slack = _DEPTH_STD * points[:, 2].mean() / length
    std = math.hypot(_DEPTH_STD, math.sqrt(2) * _CLICK_STD / pixels_apart, along * slack, slack**2)
    return MetricScale(metres / length, std, "a known length")
