"""Metric scale over time: each measurement is matched to what the camera saw, and then filtered."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale import ranging, sparse
from aquamds_ros.scale.aim import AimCheck
from aquamds_ros.scale.anchors import Anchors
from aquamds_ros.scale.coarse_frame import DepthMaps
from aquamds_ros.scale.consistency import CrossCheck
from aquamds_ros.scale.egomotion import Egomotion, MetricPath
from aquamds_ros.scale.filter import ScaleEstimate, ScaleFilter
from aquamds_ros.scale.measurements import (
    Altitude,
    Beam,
    Measurement,
    Odometry,
    Points,
    Velocity,
    fault_of,
)
from aquamds_ros.scale.seabed import from_flat_seabed
from aquamds_ros.scale.travel import SensorTravel
from aquamds_ros.scale.views import View, Views
from aquamds_ros.scale.visual_path import HISTORY

_MOST_STD = 0.2  # of a published scale
_MOST_CARRIED_STD = 0.1  # of one that nothing has confirmed for `timeout`
_EARLY = 0.05  # seconds by which a measurement may be newer than the frame that takes it
_CANDIDATE_TIMEOUTS = 4  # for which the measurements of an untracked camera may wait for others
_GOOD_ENOUGH = 0.05  # the bias of a match to landmarks, at which the depth map is not consulted
_STUCK = 0.15  # the change of log range that the camera may see while a reading stays the same
_CONTRADICTION_HOLD = 1.0  # seconds


@dataclass(frozen=True)
class Scale:
    factor: float  # metres for each unit of this frame's relative depth
    source: str
    correction: sparse.Correction | None = None  # of depth near sparse points
    std: float = 0.0  # the expected error of log(factor)
    egomotion: Egomotion | None = None  # None while the camera is not tracked
    anchors: Floats | None = None  # surfaces that sensors found: x, y, z and an angular radius


class _Waiting(NamedTuple):
    measurement: Measurement
    source: str
    time: float | None
    lag: float
    certain: bool


class ScaleTracker:
    """Give it measurements as they come with `add`, and every frame in order with `update`.

    While the camera is not tracked, the scale lapses after `timeout` seconds with no measurement.
    `flat_seabed` lets an altitude give a scale from ground that the beam has not met.
    """

    def __init__(self, timeout: float = 1.0, flat_seabed: bool = False) -> None:
        self.timeout, self.flat_seabed = timeout, flat_seabed
        self.reason = "no measurement has arrived"  # why `update` last gave no scale
        self.contradiction = ""  # the mounting or calibration that the motion shows to be wrong
        self._waiting: deque[_Waiting] = deque(maxlen=512)
        self._is_used = False
        self._rejection = ""
        self._outside_contradiction = "", -math.inf
        self._metric_path = MetricPath()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._filter, self._views, self._anchors = ScaleFilter(), Views(), Anchors()
        self._travels: dict[str, SensorTravel] = {}
        self._cross_check = CrossCheck()
        self._aims: dict[str, AimCheck] = {}
        self._repeats: dict[str, tuple[float, float]] = {}  # a reading, and its first estimate
        self._correction: tuple[float, sparse.Correction] | None = None
        self._now = -math.inf

    def add(
        self,
        measurement: Measurement,
        source: str = "",
        time: float | None = None,
        lag: float = 0.0,
        *,
        certain: bool = False,
    ) -> None:
        """Queue a measurement that was made `lag` seconds before `time`, or before the next frame.

        `time` is on the frames' clock. A `certain` measurement starts a scale with no others to
        confirm it, as a single photo needs, and may take the seabed as flat.
        """
        if fault := fault_of(measurement):
            self.reject(fault)
            return
        source = source or type(measurement).__name__.lower()
        self._waiting.append(_Waiting(measurement, source, time, lag, certain))
        self._is_used = True

    def reject(self, why: str) -> None:
        """Note a message that was unusable, for `reason` to report."""
        self._rejection = why

    def contradict(self, why: str) -> None:
        """Withhold the scale for a second, since the calibration has proved wrong."""
        self._outside_contradiction = why, math.inf

    def reset(self, why: str) -> None:
        """Forget the scale and what was seen, but not the measurements that are queued."""
        if self._filter.log_scale is not None:
            self.reason, self._rejection = why, ""
        self._start_afresh()

    def update(
        self, result: DepthMaps, camera: Camera, time: float, odometry: OdometryState | None = None
    ) -> Scale | None:
        """This frame's scale, if it can be trusted. `time` is in seconds.

        With `odometry`, the result's relative depth must be in the unit of its pose.
        """
        if self._is_used:  # a vehicle with no sensor pays nothing
            self._advance(result, camera, time, odometry)
            for waiting in self._due():
                self._take(waiting)
            for travel in self._travels.values():
                if not odometry:
                    self.reject(f"{travel.source} gives a scale only while the camera is tracked")
                elif estimate := travel.estimate(self._views.path, odometry):
                    self._correct(estimate, travel.source, self._views.newest)
        self.contradiction = self._contradiction(time)
        if self._filter.log_scale is None and not self.contradiction:
            self.reason, self._rejection = self._rejection or self.reason, ""
        elif why := self.contradiction or self._doubt():
            self.reason = why
        else:
            return self._scale()
        return None

    def _advance(
        self, result: DepthMaps, camera: Camera, time: float, odometry: OdometryState | None
    ) -> None:
        before = self._views.odometry
        while isinstance(step := self._views.advance(result, camera, time, odometry), str):
            if time < self._now:
                self._metric_path = MetricPath()
            self.reset(step)
        self._now = time
        memory = HISTORY if odometry else _CANDIDATE_TIMEOUTS * self.timeout
        self._filter.predict(time, step.variance, step.moved, memory, tracked=bool(odometry))
        if odometry and before and before.segment == odometry.segment and self._factor:
            motion = odometry.world_from_camera.inverse() @ before.world_from_camera
            self._anchors.move(motion.scaled(self._factor))

    def _due(self) -> list[_Waiting]:
        """Those of the queue that this frame can take, each with the time that it measured."""
        due = []
        for _ in range(len(self._waiting)):
            waiting = self._waiting.popleft()
            time = waiting.time
            # A time that is far from the frames' is on another clock, and says nothing.
            if time is None or abs(time - self._now) > HISTORY * 3:
                time = self._now
            if time - waiting.lag > self._now + _EARLY:
                self._waiting.append(waiting)
            else:
                due.append(waiting._replace(time=time - waiting.lag))
        return due

    def _take(self, waiting: _Waiting) -> None:
        measurement, source, time, _, certain = waiting
        assert time is not None
        if isinstance(measurement, Velocity | Odometry):
            if source not in self._travels:
                self._travels[source] = SensorTravel(source)
                self.reject(f"too little travel to compare {source} with, so far")
            self._travels[source].add(time, measurement)
        elif (view := self._views.at(time)) is None:
            self.reject(f"a measurement from {source} came {self._now - time:.1f} s late")
        elif isinstance(measurement, Points):
            self._correct(self._match_points(measurement, source, view), source, view)
        else:
            estimate = self._match_ranges(measurement, source, view, certain)
            self._correct(estimate, source, view, certain)

    def _correct(
        self, estimate: ScaleEstimate | str, source: str, view: View, certain: bool = False
    ) -> None:
        if isinstance(estimate, str):
            self._rejection = estimate
        else:
            estimate = estimate._replace(log_scale=estimate.log_scale + view.unit)
            self._cross_check.add(self._now, estimate, source)
            self._rejection = self._filter.correct(estimate, source, certain)

    def _match_points(self, points: Points, source: str, view: View) -> ScaleEstimate | str:
        found = sparse.from_points(points, view.frame(), view.frame_from_then)
        if isinstance(found, str):
            return found
        estimate, correction, xyz = found
        self._correction = self._now, correction
        self._anchors.add_points(source, self._now, xyz)
        return estimate

    def _match_ranges(
        self, reading: Beam | Altitude, source: str, view: View, certain: bool
    ) -> ScaleEstimate | str:
        """By remembered ground, by ground in view, or else by the flat-seabed guess."""
        if isinstance(reading, Beam):
            reading = Altitude(reading.distance, reading.direction, reading.origin, [reading])
        beams = reading.beams or [Beam(reading.distance, reading.down, reading.origin)]
        odometry, why, scatter = self._views.odometry, "", 0.0
        found: list[ScaleEstimate | None] = [None] * len(beams)
        if odometry and view.world_from_then:
            pose, path = view.world_from_then, self._views.path
            found = ranging.remembered(beams, odometry.landmarks, pose, path)
            if len(beams) == 1 and not certain:
                aim = self._aims.setdefault(source, AimCheck(source))
                aim.add(beams[0], pose, odometry, path)
                scatter = aim.scatter
        estimates = [estimate for estimate in found if estimate]
        if not any(estimate.bias < _GOOD_ENOUGH for estimate in estimates):
            for number, beam in enumerate(beams):
                seen = ranging.in_view(beam, view.frame(), view.frame_from_then)
                if isinstance(seen, str):
                    why = seen
                    self._anchors.add_echo(source, number, self._now, beam)
                elif seen:
                    estimates.append(seen)
        if estimates:
            estimate = ranging.combined(estimates)
            if odometry and not certain and self._is_stuck(source, reading.distance, estimate):
                return f"{source} repeats one reading, though the camera sees the range change"
            return estimate._replace(bias=max(estimate.bias, scatter))
        if why and len(beams) == 1:
            return why
        if self.flat_seabed or certain:
            rotate = view.frame_from_then.rotate
            level = replace(reading, down=rotate(reading.down), origin=rotate(reading.origin))
            return from_flat_seabed(level, view.frame())
        return why or (
            f"the camera has not seen the ground that {source} measures; move ahead over ground "
            "that it has seen, tilt it down, or set scale.flat_seabed"
        )

    def _is_stuck(self, source: str, distance: float, estimate: ScaleEstimate) -> bool:
        log_scale = estimate.log_scale + self._views.newest.unit
        if self._repeats.get(source, (None,))[0] != distance:
            self._repeats[source] = distance, log_scale
        return abs(log_scale - self._repeats[source][1]) > _STUCK

    def _contradiction(self, time: float) -> str:
        why, until = self._outside_contradiction
        self._outside_contradiction = why, until = why, min(until, time + _CONTRADICTION_HOLD)
        found = [why if time < until else "", self._cross_check.contradiction]
        found += [travel.contradiction for travel in self._travels.values()]
        found += [aim.contradiction for aim in self._aims.values()]
        return next(filter(None, found), "")

    def _doubt(self) -> str:
        """Why the filter's scale is not to be published."""
        std, silence = self._filter.std, self._now - self._filter.confirmed_at
        carried = self._views.odometry and std < _MOST_CARRIED_STD
        if self._filter.disputed or (silence > self.timeout and not carried):
            why = f"no usable measurement for {max(silence, self.timeout):.0f} s"
            return f"{why}: {self._rejection}" if self._rejection else why
        return f"the scale may be {std:.0%} off" if std > _MOST_STD else ""

    @property
    def _factor(self) -> float:
        """Zero if there is none."""
        log_scale = self._filter.log_scale
        return 0.0 if log_scale is None else math.exp(log_scale - self._views.newest.unit)

    def _scale(self) -> Scale:
        factor, std, odometry = self._factor, self._filter.std, self._views.odometry
        egomotion = correction = None
        if odometry:
            egomotion = self._metric_path.update(odometry, self._views.path, factor, std)
        if self._correction:
            correction = self._correction[1].aged(self._now - self._correction[0])
        anchors = self._anchors.at(self._now)
        return Scale(factor, self._filter.source, correction, std, egomotion, anchors)
