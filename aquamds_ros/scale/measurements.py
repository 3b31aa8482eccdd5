"""Measurements that give a scale. Everything is in metres, in the camera's optical frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from aquamds_ros.core.arrays import Floats, Vector


@dataclass(frozen=True)
class Beam:
    """A range along a beam.

    If the image does not show where it lands, it counts as an altitude.
    """

    distance: float
    direction: Vector = (0.0, 0.0, 1.0)
    origin: Vector = (0.0, 0.0, 0.0)
    width: float = 0.0  # the cone's full angle, in radians


@dataclass(frozen=True)
class Altitude:
    """The distance down to the seabed.

    `beams` are used in its place if they land in the image.
    """

    distance: float
    down: Vector = (0.0, 1.0, 0.0)
    origin: Vector = (0.0, 0.0, 0.0)
    beams: Sequence[Beam] = ()


@dataclass(frozen=True)
class Points:
    """Sparse n x 3 points on surfaces, as from visual odometry."""

    xyz: Floats


Measurement = Beam | Altitude | Points
