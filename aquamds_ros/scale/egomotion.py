"""The camera's pose and velocity in metres, with their covariances."""

import math
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale.visual_path import VisualPath

_POSITION_DRIFT = 0.004  # on each axis, as a share of the distance travelled
_ROTATION_DRIFT = 0.0025  # radians on each axis, for each scene depth travelled or radian turned
_LOST_SPEED, _LOST_TURN_RATE = 0.5, 0.2  # metres and radians a second, while nothing is tracked
_TWIST_SPAN = 0.2  # seconds that the twist is a mean over


class Egomotion(NamedTuple):
    """Covariances are 6 x 6, with translation first, as in nav_msgs/Odometry."""

    world_from_camera: Pose
    pose_covariance: Floats  # about the world's axes, since the first pose in metres
    linear: Floats  # in the optical frame, as is `angular`
    angular: Floats
    twist_covariance: Floats


class MetricPath:
    """Adds up the visual steps, each at the scale of its time, so that the pose never jumps."""

    def __init__(self) -> None:
        self._last: OdometryState | None = None
        self._position = np.zeros(3)
        self._scale_error = np.zeros(3)  # how far the position is off, if the scale is 1 std off
        self._position_drift = self._rotation_drift = 0.0
        self._blind_variances = np.zeros(2)  # of position and rotation, from gaps in tracking

    def update(
        self, odometry: OdometryState, path: VisualPath, factor: float, std: float
    ) -> Egomotion:
        """`factor` is metres for each visual unit, and `std` its relative error."""
        pose, last, self._last = odometry.world_from_camera, self._last, odometry
        if last is None:
            last = odometry
            self._position = factor * pose.translation
            self._scale_error = std * self._position
        elif last.segment != odometry.segment:
            blind = abs(odometry.time - last.time)
            self._blind_variances += (blind * np.array([_LOST_SPEED, _LOST_TURN_RATE])) ** 2
            last = odometry
        step = pose.translation - last.world_from_camera.translation
        self._position = self._position + factor * step
        self._scale_error = self._scale_error + std * factor * step

        now = path.travel.times[-1]
        span = max(min(_TWIST_SPAN, now - path.travel.times[0]), 1e-3)
        earlier, twist = np.diff(path.travel.at(now - span * np.array([2, 1, 0])), axis=0) / span
        linear, angular = factor * twist[:3], twist[3:]
        # From the twist and not the step, since the poses' jitter would add up in a hover.
        elapsed = odometry.time - last.time
        travelled = math.hypot(*twist[:3]) * elapsed
        self._position_drift += factor * travelled * math.hypot(_POSITION_DRIFT, self._rotation_std)
        swept = travelled / odometry.scene_depth + math.hypot(*angular) * elapsed
        self._rotation_drift += _ROTATION_DRIFT * swept

        jitter = np.array([factor * odometry.position_std, odometry.rotation_std])
        drift = np.array([self._position_drift, self._rotation_drift])
        # The mean is late by half its span, which matters as much as the twist is changing.
        change = np.linalg.norm((twist - earlier).reshape(2, 3), axis=1)
        lateness = change / 2 * (factor, 1)
        return Egomotion(
            Pose(pose.rotation, self._position),
            _covariance(jitter**2 + drift**2 + self._blind_variances, self._scale_error),
            linear,
            angular,
            _covariance(2 * (jitter / span) ** 2 + lateness**2, std * linear),
        )

    @property
    def _rotation_std(self) -> float:
        return math.sqrt(self._rotation_drift**2 + self._blind_variances[1])


def _covariance(variances: Floats, scale_error: Floats) -> Floats:
    """From one variance for translation, one for rotation, and an error along one vector."""
    covariance = np.diag(np.repeat(variances, 3))
    covariance[:3, :3] += np.outer(scale_error, scale_error)
    return covariance
