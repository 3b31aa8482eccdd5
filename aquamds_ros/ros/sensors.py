"""Range, Dvl and PointCloud2 messages to readings. An unusable one raises InputError."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.scale.measurements import Altitude, Beam, Points
from aquamds_ros.settings import DvlSettings

_WATER_TRACKING = 2  # Dvl.velocity_mode
_FARTHEST = 1000.0  # metres; drivers also say "no echo" with a huge number
_FLOATS = {7: "f4", 8: "f8"}  # PointField.datatype


def mount_of(direction: Sequence[float], position: Sequence[float], axis: int) -> Floats:
    """The 4 x 4 pose of a sensor whose `axis` (0 for x, 2 for z) points in `direction`.

    Its next axis is as near as can be to the camera's own, or to the image's top if the sensor
    looks where the camera does.
    """
    along = np.array(direction) / np.linalg.norm(direction)
    ahead = np.array([0, -1.0, 0] if abs(along[2]) > 0.95 else [0, 0, 1.0])
    ahead -= along * (ahead @ along)
    ahead /= np.linalg.norm(ahead)
    pose = np.eye(4)
    pose[:3, :3] = np.roll(np.column_stack([along, ahead, np.cross(along, ahead)]), axis, axis=1)
    pose[:3, 3] = position
    return pose


def beam_of(message: Any, pose: Floats) -> Beam:
    distance = float(message.range)
    # A sounder that hears nothing may report either of its limits.
    if (
        not max(message.min_range, 0)
        < distance
        < (message.max_range if message.max_range > 0 else _FARTHEST)
    ):
        raise InputError(f"the range reading {distance:g} is outside the sensor's limits")
    width = message.field_of_view if message.field_of_view > 0 else 0.0
    return Beam(distance, pose[:3, 0], pose[:3, 3], width)


def altitude_of(message: Any, pose: Floats, settings: DvlSettings) -> Altitude:
    """`beam_unit_vec` is wrong in several drivers, so the beams' directions come from settings."""
    if message.velocity_mode == _WATER_TRACKING or (
        settings.needs_lock and not message.beam_velocities_valid
    ):
        raise InputError("the DVL has no bottom lock")
    tilt = math.radians(settings.beam_angle)
    beams = []
    for distance, azimuth in zip(message.range, np.radians(settings.beam_azimuths), strict=True):
        if message.beam_ranges_valid and 0 < distance < _FARTHEST:
            along = (
                math.sin(tilt) * math.cos(azimuth),
                math.sin(tilt) * math.sin(azimuth),
                math.cos(tilt),
            )
            beams.append(Beam(float(distance), pose[:3, :3] @ along, pose[:3, 3], math.radians(4)))
    altitude = float(message.altitude)
    if len(beams) >= 3:
        altitude = float(np.median([beam.distance for beam in beams])) * math.cos(tilt)
    if not 0 < altitude < _FARTHEST:
        raise InputError(f"the DVL reports no valid range (altitude {altitude:g})")
    return Altitude(altitude, pose[:3, 2], pose[:3, 3], beams)


def points_of(message: Any, pose: Floats) -> Points:
    fields = {field.name: field for field in message.fields}
    if not all(name in fields and fields[name].datatype in _FLOATS for name in "xyz"):
        raise InputError("sparse points need floating-point x, y and z fields")
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    data, order = np.frombuffer(message.data, np.uint8), ">" if message.is_bigendian else "<"
    if not 0 < 12 * math.prod(shape) <= len(data):
        raise InputError("the sparse cloud is empty or short")
    try:
        columns: list[Floats] = [
            np.ndarray(
                shape, order + _FLOATS[fields[name].datatype], data, fields[name].offset, strides
            )
            for name in "xyz"
        ]
    except (TypeError, ValueError) as error:
        raise InputError("the sparse cloud is shorter than its header says") from error
    xyz = np.column_stack([column.ravel() for column in columns])
    return Points(xyz[np.isfinite(xyz).all(1)] @ pose[:3, :3].T + pose[:3, 3])
