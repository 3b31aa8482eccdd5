"""The flat-seabed guess: the scale that an altitude gives if the seabed in view goes on below."""

import math

import numpy as np

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.scale.coarse_frame import CoarseFrame, Seabed
from aquamds_ros.scale.filter import Rank, ScaleEstimate
from aquamds_ros.scale.measurements import Altitude

MOST_TILT = math.radians(30)  # between the seabed in view and the level that the sounder implies
LEAST_SEABED = 0.1  # of the image
_OWN_SLOPE = 0.3  # how far the predicted slope is believed over the sounder's level
_LEAST_FLAT = 0.18  # of the surfaces in view, that lie on the seabed's plane
_STD, _BIAS = 0.05, 0.12  # of an estimate
_AMPLE_FLAT = 0.4  # with a smaller share than this on the plane, the bias grows
_MOST_BELOW = 0.2  # of the level surfaces, that may lie well under it


def from_flat_seabed(altitude: Altitude, coarse: CoarseFrame) -> ScaleEstimate | str:
    """An estimate, or the reason for making none."""
    down = unit(np.asarray(altitude.down, float))
    key = down.round(2).tobytes()
    if key not in coarse.seabeds:
        coarse.seabeds[key] = find_seabed(coarse, down)
    seabed = coarse.seabeds[key]
    if isinstance(seabed, str):
        return seabed
    point, normal, flat = seabed
    # The plane is followed back from where it is seen to where the sounder meets it. Predicted
    # slopes are about as uncertain as real seabeds are uneven, so neither is trusted alone.
    normal = unit(_OWN_SLOPE * normal + (1 - _OWN_SLOPE) * down)
    relative, metres = point @ normal, (altitude.origin + altitude.distance * down) @ normal
    if metres <= 0 or relative < 0.1 * np.linalg.norm(point):
        return "the seabed is seen at too shallow an angle"
    bias = _BIAS * max(1, _AMPLE_FLAT / flat)
    return ScaleEstimate(math.log(metres / relative), _STD, bias, Rank.GUESS)


def find_seabed(coarse: CoarseFrame, down: Floats) -> Seabed | str:
    """The dominant level plane, or why there is none."""
    points, normals, trusted = (
        x[::2, ::2] for x in (coarse.points, coarse.normals, coarse.trusted)
    )
    heights = points @ down
    level = trusted & (normals @ down < -math.cos(math.radians(40))) & (heights > 0)
    if level.mean() < LEAST_SEABED:
        return "no seabed is in view"
    points = points[level].astype(np.float64)
    ranges = np.linalg.norm(points, axis=1)
    nearness = np.minimum(np.percentile(ranges, 25) / ranges, 1) ** 2
    # The plane is `points @ plane = 1`, which makes each residual a relative error of depth.
    residual = heights[level] / np.percentile(heights[level], 70) - 1
    for width in (0.3, 0.15, 0.1, 0.08, 0.08):
        # Rocks stand above a seabed, and nothing lies under it.
        weights = nearness / (1 + (residual / np.where(residual < 0, width, 4 * width)) ** 2) ** 2
        weighted = points.T * weights
        plane = np.linalg.solve(weighted @ points + 1e-9 * np.eye(3), weighted.sum(1))
        residual = points @ plane - 1
    flat = (np.abs(residual) < 0.06).sum() / trusted.sum()
    if flat < _LEAST_FLAT or (np.abs(residual) < 0.12).sum() < LEAST_SEABED * level.size:
        return "the seabed in view is too uneven"
    if (residual > 0.15).mean() > _MOST_BELOW:
        return "the level surface in view stands above the seabed, as a boulder's top does"
    if unit(plane) @ down < math.cos(MOST_TILT):
        return "the surface in view is not level with the sounder"
    return Seabed(points.T @ weights / weights.sum(), unit(plane), flat)
