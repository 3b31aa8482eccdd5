"""Each kind of sensor, behind one interface: its message in, and measurements out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.pose import Pose
from aquamds_ros.ros.tf_buffer import pose_of
from aquamds_ros.scale.measurements import Altitude, Beam, Measurement, Odometry, Points, Velocity
from aquamds_ros.settings import DvlSettings, Settings

_WATER_TRACKING = 2  # Dvl.velocity_mode
_BEAMS_FOR_LOCK = 3
_DVL_BEAM_WIDTH = math.radians(4)
_FARTHEST = 1000.0  # metres; drivers also say "no echo" with a huge number
_FASTEST = 10.0  # metres a second; and "no velocity", as with -32.768
_FLOATS = {7: "f4", 8: "f8"}  # PointField.datatype


class Sensor(ABC):
    """One input topic. An unusable message raises InputError."""

    topic: ClassVar[str]
    message_type: ClassVar[str]
    source: ClassVar[str]  # its name in `scale.source`
    placed_by_parameters: ClassVar[bool] = True  # if wanted, as `<topic>.direction`

    @abstractmethod
    def measure(self, message: Any, mount: Pose, settings: Settings) -> Sequence[Measurement]:
        """`mount` takes the message's frame to the camera's optical frame."""

    @abstractmethod
    def value(self, message: Any) -> object:
        """Something that is equal for two messages only if one repeats the other."""

    def frame(self, message: Any) -> str:
        return message.header.frame_id

    def mount(self, settings: Settings) -> Pose | None:
        """From parameters; None leaves it to tf."""
        return None

    def lag(self, settings: Settings) -> float:
        return 0.0


class RangeSensor(Sensor):
    topic, message_type, source = "range", "sensor_msgs/msg/Range", "range"

    def measure(self, message: Any, mount: Pose, settings: Settings) -> Sequence[Measurement]:
        distance = float(message.range)
        farthest = message.max_range if message.max_range > 0 else _FARTHEST
        # A sounder that hears nothing may report either of its limits.
        if not max(message.min_range, 0) < distance < farthest:
            raise InputError(f"the range reading {distance:g} is outside the sensor's limits")
        width = message.field_of_view if message.field_of_view > 0 else 0.0
        return [Beam(distance, mount.rotation[:, 0], mount.translation, width)]

    def value(self, message: Any) -> object:
        return message.range

    def mount(self, settings: Settings) -> Pose | None:
        return mount_of(settings.range.direction, settings.range.position, axis=0)

    def lag(self, settings: Settings) -> float:
        return settings.range.lag


class DvlSensor(Sensor):
    topic, message_type, source = "dvl", "marine_acoustic_msgs/msg/Dvl", "dvl"

    def __init__(self) -> None:
        self._flags_lock = False  # whether this driver has ever set beam_velocities_valid

    def measure(self, message: Any, mount: Pose, settings: Settings) -> Sequence[Measurement]:
        self._flags_lock |= bool(message.beam_velocities_valid)
        if message.velocity_mode == _WATER_TRACKING or (
            settings.dvl.needs_lock and not self._has_lock(message)
        ):
            raise InputError("the DVL has no bottom lock")
        found = self._altitude(message, mount, settings.dvl), self._velocity(message, mount)
        if not any(found):
            raise InputError(
                f"the DVL reports no velocity or range (altitude {message.altitude:g})"
            )
        return [measurement for measurement in found if measurement]

    def _has_lock(self, message: Any) -> bool:
        """Some drivers keep lock in beam_velocities_valid; others have no such velocities."""
        if self._flags_lock or np.nan_to_num(message.beam_velocity).any():
            return bool(message.beam_velocities_valid)
        if message.num_good_beams:
            return message.num_good_beams >= _BEAMS_FOR_LOCK
        return 0 < message.altitude < _FARTHEST

    def _altitude(self, message: Any, mount: Pose, settings: DvlSettings) -> Altitude | None:
        """`beam_unit_vec` is wrong in several drivers, so the directions come from settings."""
        tilt, azimuths = math.radians(settings.beam_angle), np.radians(settings.beam_azimuths)
        across = math.sin(tilt) * np.column_stack([np.cos(azimuths), np.sin(azimuths)])
        directions = mount.rotate(np.insert(across, 2, math.cos(tilt), 1))
        beams = [
            Beam(float(distance), direction, mount.translation, _DVL_BEAM_WIDTH)
            for distance, direction in zip(message.range, directions, strict=True)
            if message.beam_ranges_valid and 0 < distance < _FARTHEST
        ]
        altitude = float(message.altitude)
        if len(beams) >= _BEAMS_FOR_LOCK:
            altitude = float(np.median([beam.distance for beam in beams])) * math.cos(tilt)
        if not 0 < altitude < _FARTHEST:
            return None
        return Altitude(altitude, mount.rotation[:, 2], mount.translation, beams)

    def _velocity(self, message: Any, mount: Pose) -> Velocity | None:
        linear = _xyz(message.velocity)
        # A real velocity is never exactly zero; that is a field left unset.
        if not 0 < math.hypot(*linear) < _FASTEST:
            return None
        return Velocity(mount.rotate(linear), mount.translation, _std(message.velocity_covar[::4]))

    def value(self, message: Any) -> object:
        return repr((_xyz(message.velocity), message.altitude, *message.range))  # NaN repeats too

    def mount(self, settings: Settings) -> Pose | None:
        return mount_of(settings.dvl.direction, settings.dvl.position, axis=2)


class OdometrySensor(Sensor):
    topic, message_type, source = "odometry", "nav_msgs/msg/Odometry", "odometry"

    def measure(self, message: Any, mount: Pose, settings: Settings) -> Sequence[Measurement]:
        """The pose; or the twist, from a node that leaves the position at zero."""
        pose, linear = message.pose.pose, _xyz(message.twist.twist.linear)
        if pose.position.x or pose.position.y:
            return [Odometry(pose_of(pose.position, pose.orientation) @ mount.inverse())]
        if not any(linear):
            raise InputError("the odometry has neither a position nor a velocity")
        std = _std(message.twist.covariance[:15:7])
        return [Velocity(mount.rotate(linear), mount.translation, std)]

    def value(self, message: Any) -> object:
        return _xyz(message.pose.pose.position), _xyz(message.twist.twist.linear)

    def frame(self, message: Any) -> str:
        return message.child_frame_id

    def mount(self, settings: Settings) -> Pose | None:
        mount = mount_of(settings.odometry.direction, settings.odometry.position, axis=0)
        return mount and _upright(mount)


class PointsSensor(Sensor):
    topic, message_type, source = "sparse_points", "sensor_msgs/msg/PointCloud2", "points"
    placed_by_parameters = False

    def measure(self, message: Any, mount: Pose, settings: Settings) -> Sequence[Measurement]:
        return [Points(mount.transform(xyz_of(message)))]

    def value(self, message: Any) -> object:
        return bytes(message.data[:256])


SENSORS = (RangeSensor, DvlSensor, OdometrySensor, PointsSensor)


def mount_of(direction: Sequence[float], position: Sequence[float], axis: int) -> Pose | None:
    """The pose of a sensor whose `axis` (0 for x, 2 for z) points in `direction`, if there is one.

    Its next axis is as near as can be to the camera's own, or to the image's top if the sensor
    looks where the camera does.
    """
    if not any(direction):
        return None
    along = unit(direction)
    ahead = np.array([0, -1.0, 0] if abs(along[2]) > 0.95 else [0, 0, 1.0])
    ahead = unit(ahead - along * (ahead @ along))
    axes = np.column_stack([along, ahead, np.cross(along, ahead)])
    return Pose(np.roll(axes, axis, axis=1), np.array(position))


def _upright(mount: Pose) -> Pose:
    """Rolled about its x until its y is to the image's left, as a body's is after REP 103."""
    left = mount.inverse().rotate((-1, 0, 0))
    return mount @ Pose.from_rotation_vector((math.atan2(left[2], left[1]), 0, 0))


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _std(variances: Floats) -> float:
    """Drivers give -1, 0 or a huge number for a variance that they do not know."""
    variance = float(np.mean(variances))
    return math.sqrt(variance) if Velocity.std**2 < variance < 0.1**2 else Velocity.std


def xyz_of(message: Any) -> Floats:
    """A PointCloud2's finite points, n x 3."""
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
    return xyz[np.isfinite(xyz).all(1)]
