"""Scale from travel: a DVL's velocity or a vehicle's odometry, against the visual path."""

import math
from collections import deque

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale.consistency import SteadyRatio
from aquamds_ros.scale.filter import Rank, ScaleEstimate
from aquamds_ros.scale.measurements import Odometry, Velocity
from aquamds_ros.scale.visual_path import TimeSeries, VisualPath, body_step

# A row of the sensor's series. Travel and turn are running sums in the optical frame's axes, and
# so is the variance of the travel. A glitch is the possible error of one step, in metres.
_TRAVEL, _TURN, _ORIGIN, _VARIANCE, _GLITCH = slice(0, 3), slice(3, 6), slice(6, 9), 9, 10
_SENSOR_BIAS = 0.01  # from the speed of sound, or a vehicle's own calibration
_PRIOR_BIAS = 0.05  # of a path that rests on the network's depth, before anything is triangulated
_ODOMETRY_STD = 0.02  # metres a second
_ACCELERATION = 0.3  # metres a second squared, that a gap in the samples may hide
_JITTER = 0.01  # metres by which a step may differ from the last without being a glitch
_BREAK = 0.05  # metres; a window does not span a larger glitch
_LEAST_POSE_STD = 0.001  # of the scene's depth
_WANTED_STD, _MOST_STD = 0.05, 0.1  # of a window's estimate; the second is for the longest window
_SHORTEST, _LONGEST = 0.25, 3.0  # seconds in a window
_MOST_ANGLE = math.radians(12)  # between the directions of travel, beyond their noise
_VOTES = 5  # the last windows, of which a majority contradicts a mounting
_LEAST_TURN, _FEWEST_TURNS = math.radians(3), 5  # in a second, to compare it; and how many tell
_OFFSET_STD, _OFFSET_REACH, _OFFSET_STEP = 0.2, 1.0, 0.04  # seconds, of the sensor's clock offset
_OFFSET_WINDOW, _OFFSET_WINDOWS = 0.5, 16  # the seconds in each window that it is fitted to
_MOST_DELAY = 10.0  # seconds


class SensorTravel:
    """How far one sensor says that the camera has moved."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.clock_offset, self._offset_std = 0.0, _OFFSET_STD  # add it to the sensor's times
        self._series = TimeSeries(11)
        self._last: Velocity | Odometry | None = None
        self._velocity: Floats | None = None  # the mean over the last step
        self._window_start = self._unbroken_since = self._reviewed_at = -math.inf
        self._angles: deque[tuple[float, bool]] = deque(maxlen=_VOTES)  # and whether too large
        self._turn_ratio = SteadyRatio(_FEWEST_TURNS)

    @property
    def contradiction(self) -> str:
        """What the visual path says is wrong, if anything."""
        if ratio := self._turn_ratio.wrong:
            return (
                f"the camera seems to turn {ratio:.2f} times as far as {self.source} says; "
                "check the camera's calibration"
            )
        wrong = [angle for angle, too_large in self._angles if too_large]
        if len(wrong) > _VOTES // 2:
            return (
                f"the direction of travel from {self.source} is "
                f"{math.degrees(np.median(wrong)):.0f} degrees from the camera's; "
                f"check the mounting of {self.source}, and the camera's tilt"
            )
        return ""

    def add(self, time: float, measurement: Velocity | Odometry) -> None:
        series, last, row = self._series, self._last, np.zeros(11)
        if last is not None and time <= series.times[-1]:
            return
        if last is not None and type(last) is not type(measurement):
            row[: _VARIANCE + 1] = series.rows[-1, : _VARIANCE + 1]
            self._unbroken_since, self._velocity = time, None
        elif last is not None:
            elapsed = time - series.times[-1]
            step, std = _step(last, measurement, elapsed)
            row[:6] = series.rows[-1, :6] + step
            row[_VARIANCE] = series.rows[-1, _VARIANCE] + (std * elapsed) ** 2
            if isinstance(measurement, Velocity):  # a pose is right however long the gap was
                row[_GLITCH] = _ACCELERATION * elapsed**2 / 8
            if self._velocity is not None:
                surprise = float(np.linalg.norm(step[:3] - self._velocity * elapsed))
                if surprise > _JITTER + _ACCELERATION * elapsed**2:
                    row[_GLITCH] += surprise
            self._velocity = step[:3] / elapsed
            if row[_GLITCH] > max(_BREAK, 2 * _MOST_STD * math.hypot(*step[:3])):
                self._unbroken_since = time
        row[_ORIGIN] = measurement.origin if isinstance(measurement, Velocity) else 0
        series.append(time, row)
        self._last = measurement

    def estimate(self, path: VisualPath, odometry: OdometryState) -> ScaleEstimate | str | None:
        """From the travel since the last estimate; None until that is long enough to tell."""
        now = path.travel.times[-1]
        if now - self._reviewed_at >= 1:
            self._reviewed_at = now
            self._fit_clock_offset(path)
            self._compare_turns(path)
        first = max(self._series.times[0], self._unbroken_since) + self.clock_offset
        last = self._series.times[-1] + self.clock_offset
        end = min(now, last)
        if end <= self._window_start:
            return None
        # A long window begins at a frame, since photos may be seconds apart.
        frame = max(int(np.searchsorted(path.travel.times, end - _LONGEST, "right")) - 1, 0)
        start = max(self._window_start, path.travel.times[frame], first)
        if end - start < _SHORTEST:
            return None
        window = np.array([start, end])
        visual = np.diff(path.travel.at(window), axis=0)[0]
        offsets = self.clock_offset + np.array([0, min(self._offset_std, start - first)])
        measured, shifted = self._steps(window, visual[None], offsets)[:, 0]
        metres, units = math.hypot(*measured), math.hypot(*visual[:3])
        pose_std = max(odometry.position_std, _LEAST_POSE_STD * odometry.scene_depth)
        std = math.hypot(
            math.hypot(self._noise(window), math.hypot(*shifted) - metres) / max(metres, 1e-9),
            math.sqrt(2) * pose_std / max(units, 1e-9),
        )
        if std > (_MOST_STD if start <= end - _LONGEST else _WANTED_STD):
            return None
        self._window_start = end
        angle = math.acos(np.clip(measured @ visual[:3] / (metres * units), -1, 1))
        bias = _SENSOR_BIAS + _PRIOR_BIAS * (1 - odometry.parallax) ** 2
        too_large = angle > _MOST_ANGLE + std + math.dist(shifted, measured) / metres
        self._angles.append((angle, too_large))
        if too_large:
            return f"{self.source} and the camera disagree on the direction of travel"
        return ScaleEstimate(math.log(metres / units), std, bias, Rank.TRAVEL)

    def _steps(self, times: Floats, visual: Floats, offsets: Floats) -> Floats:
        """The camera's steps between `times` in metres, for each clock offset: offsets x steps x 3.

        A turn moves the end of a lever arm, and so does a camera that tilts on its mount.
        """
        rows = self._series.at(times - offsets[:, None])
        lever_arms = (rows[:, 1:, _ORIGIN] + rows[:, :-1, _ORIGIN]) / 2
        steps = np.diff(rows[..., _TRAVEL] - rows[..., _ORIGIN], axis=1)
        return steps - np.cross(visual[:, 3:], lever_arms)

    def _noise(self, window: Floats) -> float:
        """Of the sensor's travel in a window, in metres."""
        times = window - self.clock_offset
        first, last = np.searchsorted(self._series.times, np.add(times, (1e-6, -1e-6)))
        glitch = self._series.rows[first : last + 1, _GLITCH].max(initial=0)
        noise = math.sqrt(max(np.diff(self._series.at(times)[:, _VARIANCE])[0], 0))
        # Each end of the window lies between two samples, and is interpolated.
        nearest = np.abs(self._series.times - times[:, None]).min(1)
        return math.hypot(noise, glitch, *(_ACCELERATION * nearest**2))

    def _fit_clock_offset(self, path: VisualPath) -> None:
        """The posterior over a grid. Only a change of velocity says anything about the offset."""
        visual_times, times = path.travel.times, self._series.times
        # A sensor that seems late may instead have a clock that is behind.
        reach = min(max(visual_times[-1] - times[-1], 0), _MOST_DELAY) + _OFFSET_REACH
        offsets = np.arange(-_OFFSET_REACH, reach, _OFFSET_STEP)
        start = max(visual_times[0], times[0] + reach)
        end = min(visual_times[-1], times[-1] - _OFFSET_REACH)
        edges = np.arange(end, start, -_OFFSET_WINDOW)[_OFFSET_WINDOWS::-1]
        if len(edges) < 4:
            return
        visual = np.diff(path.travel.at(edges), axis=0)
        measured = self._steps(edges, visual, offsets)
        lengths = np.linalg.norm(measured, axis=2).sum(1)
        scales = lengths / (np.linalg.norm(visual[:, :3], axis=1).sum() + 1e-12)
        squares = ((measured - scales[:, None, None] * visual[:, :3]) ** 2).sum(2)
        noise = np.median(squares, axis=1).min() + (_JITTER / 2) ** 2
        # A Cauchy loss, and a Cauchy prior, since a clock is either nearly right or anything.
        cost = 2 * np.log1p(squares / noise).sum(1) + np.log1p((offsets / _OFFSET_STD) ** 2)
        posterior = np.exp(cost.min() - cost)
        posterior /= posterior.sum()
        self.clock_offset = float(offsets[posterior.argmax()])
        spread = float(posterior @ np.abs(offsets - self.clock_offset))
        self._offset_std = min(max(spread, _OFFSET_STEP / 2), _OFFSET_STD)

    def _compare_turns(self, path: VisualPath) -> None:
        """A wrong focal length changes how far the camera seems to pan and tilt, but not roll."""
        times = self._series.times + self.clock_offset
        window = min(path.travel.times[-1], times[-1]) - np.array([1.0, 0.0])
        if window[0] < max(path.travel.times[0], times[0]):
            return
        seen = np.diff(path.travel.at(window), axis=0)[0, _TURN][:2]
        measured = np.diff(self._series.at(window - self.clock_offset), axis=0)[0, _TURN][:2]
        if math.hypot(*measured) > _LEAST_TURN and seen @ measured > 0:
            self._turn_ratio.add(math.log(math.hypot(*seen) / math.hypot(*measured)))


def _step(
    before: Velocity | Odometry, after: Velocity | Odometry, elapsed: float
) -> tuple[Floats, float]:
    """As `body_step` gives it, and the std of the velocity."""
    if isinstance(before, Odometry) and isinstance(after, Odometry):
        return body_step(before.odom_from_camera, after.odom_from_camera), _ODOMETRY_STD
    assert isinstance(before, Velocity) and isinstance(after, Velocity)
    mean = np.add(before.linear, after.linear) / 2
    return np.concatenate([mean * elapsed, np.zeros(3)]), after.std
