"""The nearest obstacle in each direction of a level band, as a laser scanner would report it."""

import math
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats, Mask
from aquamds_ros.core.pose import Pose

BEARINGS = 360  # anticlockwise, from straight behind, so that a camera may point anywhere
_STEP = 2 * math.pi / BEARINGS
_ROWS = slice(None, None, 2)  # a rope is thin across, so every column is kept
_SUPPORT = 3  # pixels that must agree, so that one speck neither blocks nor clears a direction
_SEABED_SLOPE = math.cos(math.radians(30))
_DOUBT_MARGIN = 0.7  # a doubtful surface at this share of an obstacle's range is another object


class Band(NamedTuple):
    """Metres, in the level frame."""

    low: float
    high: float
    reach: float


class Surfaces(NamedTuple):
    """Maps of one size, in the optical frame."""

    rays: Floats  # x / z and y / z
    depth: Floats  # the best estimate in metres; +inf on open water, NaN off the scene
    normals: Floats
    trusted: Mask  # where depth is published
    measured: Mask  # where motion, and not the network, decided it


def levelling(up: Floats) -> Pose:
    """`level_from_frame`, where `up` is given in the frame. The heading stays the frame's own."""
    roll, pitch = math.atan2(up[1], up[2]), math.atan2(-up[0], math.hypot(up[1], up[2]))
    return Pose.from_rotation_vector((0, pitch, 0)) @ Pose.from_rotation_vector((roll, 0, 0))


def level_scan(surfaces: Surfaces, level_from_camera: Pose, band: Band) -> Floats:
    """Ranges after REP 117: an obstacle's, +inf where clear to `band.reach`, and NaN if unknown.

    The level frame has x ahead and z up. A direction is clear only if the band is in view, and a
    surface was measured at or past its reach: open water alone proves nothing.
    """
    rays, depth, normals, trusted, measured = (values[_ROWS] for values in surfaces)
    rotation = level_from_camera.rotation.astype(np.float32)
    origin = level_from_camera.translation.astype(np.float32)
    directions = [row[0] * rays[..., 0] + row[1] * rays[..., 1] + row[2] for row in rotation]

    # Where each ray is once it has gone the band's reach across the level.
    with np.errstate(divide="ignore", invalid="ignore"):
        far = band.reach / np.hypot(directions[0], directions[1])
        height = origin[2] + far * directions[2]
    through = (band.low <= height) & (height <= band.high) & ~np.isnan(depth)
    x, y = (origin[axis] + far[through] * directions[axis][through] for axis in (0, 1))
    in_view = _counts(_bearings(x, y)) > 0

    seen = np.isfinite(depth)
    x, y, z = (origin[axis] + depth[seen] * directions[axis][seen] for axis in range(3))
    bearings, ranges, trusted = _bearings(x, y), np.hypot(x, y), trusted[seen]
    # Ground that rises to the vehicle's keel, halfway down the band, is an obstacle like any other.
    seabed = ((normals @ rotation[2])[seen] > _SEABED_SLOPE) & (z < band.low / 2)
    blocking = (band.low <= z) & (z <= band.high) & ~seabed & (ranges < band.reach)
    certain, possible = (
        _nearest(bearings[kept], ranges[kept]) for kept in (blocking & trusted, blocking)
    )
    proven = _counts(bearings[trusted & measured[seen] & (ranges >= band.reach)]) >= _SUPPORT
    known = (np.isfinite(certain) | (in_view & proven)) & (possible >= _DOUBT_MARGIN * certain)
    return np.where(known, certain, np.float32(np.nan))


def _bearings(x: Floats, y: Floats) -> Floats:
    return np.rint((np.arctan2(y, x) + math.pi) / _STEP).astype(np.intp) % BEARINGS


def _counts(bearings: Floats) -> Floats:
    return np.bincount(bearings, minlength=BEARINGS)


def _nearest(bearings: Floats, ranges: Floats) -> Floats:
    """For each bearing, the least range that has support, or +inf."""
    counts, spacing = _counts(bearings), float(ranges.max(initial=0)) + 1
    ordered = np.sort(bearings * spacing + ranges) % spacing
    nearest, supported = np.full(BEARINGS, np.inf, np.float32), counts >= _SUPPORT
    nearest[supported] = ordered[(counts.cumsum() - counts)[supported] + _SUPPORT - 1]
    return nearest
