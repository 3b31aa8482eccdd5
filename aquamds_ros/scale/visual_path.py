"""The camera's recent path, as visual odometry gave it."""

import bisect
from collections import deque

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose

HISTORY = 20.0  # seconds


class TimeSeries:
    """Rows of numbers at rising times, for the last HISTORY seconds."""

    def __init__(self, columns: int) -> None:
        self.times, self.rows = np.empty(0), np.empty((0, columns))

    def append(self, time: float, row: Floats) -> None:
        first = max(int(np.searchsorted(self.times, time - HISTORY)) - 1, 0)
        self.times = np.append(self.times[first:], time)
        self.rows = np.concatenate([self.rows[first:], row[None]])

    def at(self, times: Floats) -> Floats:
        """Linear interpolation at an array of times; beyond either end, that end's row."""
        place = np.interp(times, self.times, np.arange(len(self.times)))
        before = place.astype(int)
        after = np.minimum(before + 1, len(self.times) - 1)
        share = (place - before)[..., None]
        return self.rows[before] * (1 - share) + self.rows[after] * share


def body_step(before: Pose, after: Pose) -> Floats:
    """The translation and the rotation vector between two poses, in the axes halfway between."""
    step = before.inverse() @ after
    turn = step.rotation_vector
    return np.concatenate([Pose.from_rotation_vector(-turn / 2).rotate(step.translation), turn])


class VisualPath:
    """One segment's poses, in the visual unit.

    `travel` holds the running sums of their `body_step`s. A sensor on the vehicle measures the same
    sums, so the two can be compared with no common world frame.
    """

    def __init__(self) -> None:
        self.travel = TimeSeries(6)
        self._poses: deque[Pose] = deque()
        self._unit_variances = TimeSeries(1)

    def add(self, time: float, world_from_camera: Pose, unit_variance: float) -> float:
        """Returns the distance from the pose before."""
        self._unit_variances.append(time, np.array([unit_variance]))
        if not self._poses:
            step = total = np.zeros(6)
        else:
            step = body_step(self._poses[-1], world_from_camera)
            total = self.travel.rows[-1] + step
        self.travel.append(time, total)
        self._poses.append(world_from_camera)
        while len(self._poses) > len(self.travel.times):
            self._poses.popleft()
        return float(np.linalg.norm(step[:3]))

    def unit_drift(self, times: Floats) -> Floats:
        """The std of the log unit's change since each of these times."""
        series = self._unit_variances
        return np.sqrt(np.maximum(series.rows[-1] - series.at(times)[:, 0], 0))

    def pose_at(self, time: float, slack: float) -> Pose | None:
        """None if `time` is more than `slack` seconds before the first pose."""
        times = self.travel.times
        after = bisect.bisect_left(times, time)
        if after == 0:
            return self._poses[0] if times[0] - time <= slack else None
        if after == len(times):
            return self._poses[-1]
        if time == times[after]:
            return self._poses[after]
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        return self._poses[after - 1].interpolate(self._poses[after], share)
