"""A vehicle over a plane, with exact sensors and the visual odometry that it ought to have."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aquamds_ros import Beam, ScaleTracker
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.state import Landmarks, OdometryState, Tracks
from aquamds_ros.scale.measurements import Odometry, Velocity
from support.synthetic import CAMERA, plane

RATE = 10
UP = np.array([0.0, 0.0, 1.0])
_OPTICAL = Pose(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]))  # in a body with x ahead and z up
_ALTIMETER = 0.2, 0, -0.1  # in the body
_GROUND = np.insert(np.mgrid[-3:16:0.12, -4:4:0.12].reshape(2, -1).T, 2, 0, 1)


def cruise(seconds):
    return Pose(translation=(0.5 * seconds, 0, 1.5))


def hover(seconds):
    return cruise(0)


def stop_and_go(seconds):
    return cruise(seconds + 0.6 * math.sin(1.5 * seconds))


def slalom(seconds):
    return cruise(seconds) @ Pose.from_rotation_vector(0.5 * math.sin(seconds) * UP)


@dataclass
class Flight:
    route: Any = cruise  # world_from_body at a time; the ground is z = 0
    tilt: Any = 20  # degrees down, or a function of time
    unit: float = 2.5  # metres in the visual unit, so the true scale
    jitter: float = 0.001  # metres and radians
    rng: Any = field(default_factory=lambda: np.random.default_rng(0))
    tracker: ScaleTracker = field(default_factory=ScaleTracker)

    def __post_init__(self):
        self._seen_at = np.full(len(_GROUND), np.nan)

    def mount(self, seconds):
        """body_from_camera."""
        tilt = self.tilt(seconds) if callable(self.tilt) else self.tilt
        return Pose.from_rotation_vector((0, math.radians(tilt), 0), (0.3, 0, 0)) @ _OPTICAL

    def pose(self, seconds):
        return self.route(seconds) @ self.mount(seconds)

    def velocity(self, seconds, arm=(-0.5, 0.4, -0.1), noise=0.01, tilt_error=0):
        """From a DVL at `arm` in the body."""
        before, after = (self.route(seconds + step).transform(arm) for step in (-1e-3, 1e-3))
        linear = self.pose(seconds).inverse().rotate((after - before) / 2e-3)
        linear = Pose.from_rotation_vector((math.radians(tilt_error), 0, 0)).rotate(linear)
        return Velocity(
            self.rng.normal(linear, noise), self.mount(seconds).inverse().transform(arm)
        )

    def odometry(self, seconds):
        return Odometry(Pose.from_rotation_vector((0.3, 2, 1), (40, -7, 3)) @ self.pose(seconds))

    def altimeter(self, seconds, factor=1.0):
        camera_from_body = self.mount(seconds).inverse()
        distance = self.route(seconds).transform(_ALTIMETER)[2] * self.rng.normal(factor, 0.01)
        return Beam(distance, camera_from_body.rotate(-UP), camera_from_body.transform(_ALTIMETER))

    def result(self, seconds):
        pose = self.pose(seconds)
        return plane(pose.inverse().rotate(-UP), pose.translation[2], self.unit)

    def state(self, seconds, segment=0):
        pose = self.pose(seconds)
        points = pose.inverse().transform(_GROUND)
        in_view = (np.abs(points[:, :2]) < points[:, 2:] * (0.7, 0.5)).all(1) & (points[:, 2] < 5)
        self._seen_at[in_view] = seconds
        seen = np.isfinite(self._seen_at)
        noise = Pose.from_rotation_vector(*self.rng.normal(0, self.jitter, (2, 3)))
        return OdometryState(
            time=seconds,
            segment=segment,
            world_from_camera=(pose @ noise).scaled(1 / self.unit),
            position_std=self.jitter / self.unit,
            rotation_std=self.jitter,
            unit_variance=0.0,
            scene_depth=3 / self.unit,
            parallax=1.0,
            reprojection_error=0.3,
            is_keyframe=False,
            tracks=Tracks(*[np.empty(0)] * 4),
            landmarks=Landmarks(
                _GROUND[seen] / self.unit, np.full(seen.sum(), 0.01), self._seen_at[seen]
            ),
        )

    def fly(self, sense, end, start=0.0, state=None):
        """Each frame's Scale or None. `sense(seconds)` gives a measurement, a list, or None."""
        scales = []
        for seconds in np.arange(round(start * RATE), round(end * RATE)) / RATE:
            sensed = sense(seconds)
            for measurement in sensed if isinstance(sensed, list) else filter(None, [sensed]):
                self.tracker.add(measurement)
            odometry = (state or self.state)(seconds)
            scales.append(self.tracker.update(_Lazy(self, seconds), CAMERA, seconds, odometry))
        return scales

    def errors(self, scales):
        """Of each scale, as a share; NaN where there is none."""
        return np.array([scale.factor / self.unit - 1 if scale else np.nan for scale in scales])


class _Lazy:
    """A result that is worked out only if it is read."""

    def __init__(self, flight, seconds):
        self._make, self._result = Flight(flight.route, flight.tilt, flight.unit).result, None
        self._seconds = seconds

    def __getattr__(self, name):
        self._result = self._result or self._make(self._seconds)
        return getattr(self._result, name)
