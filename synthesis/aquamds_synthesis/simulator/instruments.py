"""A simulated vehicle's altimeter, DVL and odometry, with the faults that real ones have."""

import math
from collections.abc import Callable

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.ros import messages
from aquamds_ros.settings import DvlSettings
from aquamds_synthesis.draws import Rng
from aquamds_synthesis.simulator.scene import Scene

EPOCH = 1_700_000_000 * 10**9
BODY = "base_link"
RANGE_NOISE, DROPPED, SPIKES = 0.02, 0.1, 0.02  # a range's relative error, and shares of readings
_VELOCITY_NOISE = 0.01  # metres a second, on each axis
_SPEED_OF_SOUND_ERROR, _ODOMETRY_ERROR = 0.007, 0.01  # shares of the distance travelled
_HEADING_DRIFT = 0.002  # radians a second
_CLOCK_OFFSET = 0.15  # seconds, either way
_OUTAGE, _OUTAGE_EVERY = 1.5, 15.0  # seconds with no bottom lock, and between such times

Trajectory = Callable[[float], Pose]  # world_from_sensor, at a time in seconds


def stamp_of(seconds: float) -> int:
    return EPOCH + round(seconds * 1e9)


def pose_spec(pose: Pose) -> MessageSpec:
    return spec_of(
        "geometry_msgs/Pose",
        position=spec_of(
            "geometry_msgs/Point", **dict(zip("xyz", pose.translation.tolist(), strict=True))
        ),
        orientation=spec_of(
            "geometry_msgs/Quaternion", **dict(zip("xyzw", pose.quaternion, strict=True))
        ),
    )


def _twist(trajectory: Trajectory, seconds: float) -> tuple[Floats, Floats]:
    """Linear and angular velocity, in the sensor's own axes."""
    step = trajectory(seconds).inverse() @ trajectory(seconds + 0.01)
    return step.translation / 0.01, step.rotation_vector / 0.01


def _ranges(rng: Rng, scene: Scene, pose: Pose, beams: Floats) -> Floats:
    """Noisy, and -1 where a beam drops out."""
    ranges = scene.cast(pose.translation, pose.rotate(beams)).distance
    ranges = ranges * rng.normal(1, RANGE_NOISE, len(beams))
    ranges[rng.random(len(beams)) < SPIKES] *= rng.uniform(0.2, 4)
    return np.where((rng.random(len(beams)) < DROPPED) | np.isinf(ranges), -1.0, ranges)


class Altimeter:
    topic, rate = "/range", 10.0

    def __init__(self, rng: Rng, scene: Scene, trajectory: Trajectory) -> None:
        self._rng, self._scene, self._trajectory = rng, scene, trajectory

    def message(self, seconds: float) -> MessageSpec:
        pose = self._trajectory(seconds)
        distance = float(_ranges(self._rng, self._scene, pose, np.eye(3)[:1])[0])
        return spec_of(
            "sensor_msgs/Range",
            header=messages.header(stamp_of(seconds), "altimeter"),
            radiation_type=0,
            field_of_view=0.1,
            min_range=0.2,
            max_range=30.0,
            range=distance,
            variance=(RANGE_NOISE * distance) ** 2,
        )


class Dvl:
    topic, rate = "/dvl", 8.0

    def __init__(self, rng: Rng, scene: Scene, trajectory: Trajectory) -> None:
        self._rng, self._scene, self._trajectory = rng, scene, trajectory
        self._gain = rng.normal(1, _SPEED_OF_SOUND_ERROR)
        self._clock_offset = rng.uniform(-_CLOCK_OFFSET, _CLOCK_OFFSET)
        self._first_outage = rng.uniform(2, _OUTAGE_EVERY - _OUTAGE)
        self._tilt = math.radians(DvlSettings.beam_angle)
        azimuths = np.radians(DvlSettings.beam_azimuths)
        across = math.sin(self._tilt) * np.column_stack([np.cos(azimuths), np.sin(azimuths)])
        self._beams = np.column_stack([across, np.full(4, math.cos(self._tilt))])

    def message(self, seconds: float) -> MessageSpec:
        rng = self._rng
        ranges = _ranges(rng, self._scene, self._trajectory(seconds), self._beams)
        if (seconds - self._first_outage) % _OUTAGE_EVERY < _OUTAGE:
            ranges[:] = -1
        good = ranges > 0
        locked = bool(good.sum() >= 3)
        noise = 0.3 if rng.random() < SPIKES else _VELOCITY_NOISE
        velocity = rng.normal(self._gain * _twist(self._trajectory, seconds)[0], noise) * locked
        return spec_of(
            "marine_acoustic_msgs/Dvl",
            header=messages.header(stamp_of(seconds + self._clock_offset), "dvl"),
            velocity_mode=1,
            dvl_type=0,
            velocity=messages.vector(velocity.tolist()),
            velocity_covar=np.eye(3).ravel() * _VELOCITY_NOISE**2,
            altitude=float(ranges[good].mean() * math.cos(self._tilt)) if good.any() else -1.0,
            course_gnd=math.atan2(velocity[1], velocity[0]),
            speed_gnd=math.hypot(velocity[0], velocity[1]),
            num_good_beams=int(good.sum()),
            sound_speed=1500.0,
            beam_ranges_valid=True,
            beam_velocities_valid=locked,
            beam_unit_vec=[messages.vector(beam) for beam in self._beams.tolist()],
            range=ranges.astype(np.float64),
            range_covar=np.full(4, -1, np.float32),
            beam_quality=good.astype(np.float32),
            beam_velocity=(self._beams @ velocity).astype(np.float32),
            beam_velocity_covar=np.full(4, -1, np.float32),
        )


class DeadReckoning:
    """The vehicle's own odometry, which drifts in distance and heading. Ask in time's order."""

    topic, rate = "/odometry", 20.0

    def __init__(self, rng: Rng, trajectory: Trajectory) -> None:
        self._rng, self._trajectory = rng, trajectory
        self._gain = rng.normal(1, _ODOMETRY_ERROR)
        self._drift = rng.normal(0, _HEADING_DRIFT)
        self._clock_offset = rng.uniform(-_CLOCK_OFFSET, _CLOCK_OFFSET)
        self._seconds, self._odom_from_body = 0.0, Pose(trajectory(0).rotation)

    def message(self, seconds: float) -> MessageSpec:
        elapsed, noise = seconds - self._seconds, self._rng.normal(0, 2 * _VELOCITY_NOISE, 3)
        step = self._trajectory(self._seconds).inverse() @ self._trajectory(seconds)
        error = Pose.from_rotation_vector((0, 0, self._drift * elapsed), noise * elapsed)
        self._seconds = seconds
        self._odom_from_body = self._odom_from_body @ step.scaled(self._gain) @ error
        linear, angular = _twist(self._trajectory, seconds)
        twist = spec_of(
            "geometry_msgs/Twist",
            linear=messages.vector((self._gain * linear + noise).tolist()),
            angular=messages.vector(angular.tolist()),
        )
        unknown = np.zeros(36)
        return spec_of(
            "nav_msgs/Odometry",
            header=messages.header(stamp_of(seconds + self._clock_offset), "odom"),
            child_frame_id=BODY,
            pose=spec_of(
                "geometry_msgs/PoseWithCovariance",
                pose=pose_spec(self._odom_from_body),
                covariance=unknown,
            ),
            twist=spec_of("geometry_msgs/TwistWithCovariance", twist=twist, covariance=unknown),
        )
