"""Measurements that give a scale. Everything is in metres, in the camera's optical frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aquamds_ros.core.arrays import Floats, Vector
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.pose import Pose


@dataclass(frozen=True)
class Beam:
    """A range along a beam.

    It is matched to the surface that the camera sees, or has seen, where it lands. Failing that, it
    counts as an altitude over a flat seabed, if that guess is allowed.
    """

    distance: float
    direction: Vector = (0.0, 0.0, 1.0)
    origin: Vector = (0.0, 0.0, 0.0)
    width: float = 0.0  # the cone's full angle, in radians


@dataclass(frozen=True)
class Altitude:
    """The distance down to the seabed.

    `beams` are used in its place if they land on ground that the camera sees or has seen.
    """

    distance: float
    down: Vector = (0.0, 1.0, 0.0)
    origin: Vector = (0.0, 0.0, 0.0)
    beams: Sequence[Beam] = ()


@dataclass(frozen=True)
class Points:
    """Sparse n x 3 points on surfaces, as from visual odometry."""

    xyz: Floats


@dataclass(frozen=True)
class Velocity:
    """How fast the point `origin` moves over the ground, in metres a second, as from a DVL."""

    linear: Vector
    origin: Vector = (0.0, 0.0, 0.0)
    std: float = 0.01  # of each component


@dataclass(frozen=True)
class Odometry:
    """Where the vehicle's own navigation puts the optical frame, in any fixed frame."""

    odom_from_camera: Pose


Measurement = Beam | Altitude | Points | Velocity | Odometry


def fault_of(measurement: Measurement) -> str:
    """Why a measurement means nothing, as when a sensor sends -1 or NaN; or an empty string."""
    if isinstance(measurement, Beam | Altitude):
        if not 0 < measurement.distance < math.inf:
            return f"a distance of {measurement.distance:g} is not a measurement"
        direction = measurement.direction if isinstance(measurement, Beam) else measurement.down
        if not (0 < math.hypot(*direction) < math.inf and np.isfinite(measurement.origin).all()):
            return "a beam needs a direction and an origin"
        beams = measurement.beams if isinstance(measurement, Altitude) else ()
        return next(filter(None, map(fault_of, beams)), "")
    if isinstance(measurement, Velocity):
        values = [*measurement.linear, *measurement.origin, measurement.std]
        return "" if np.isfinite(values).all() else "the velocity is not finite"
    if isinstance(measurement, Odometry):
        pose = measurement.odom_from_camera
        return (
            "" if np.isfinite(pose.rotation + pose.translation).all() else "the pose is not finite"
        )
    if not isinstance(measurement, Points):
        raise InputError(f"{measurement!r} is not a Beam, Altitude, Points, Velocity or Odometry")
    return ""
