"""Metric scale over time."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.result import Result
from aquamds_ros.scale import ranging, sparse
from aquamds_ros.scale.coarse_frame import CoarseFrame
from aquamds_ros.scale.drift import unit_change
from aquamds_ros.scale.measurements import Altitude, Beam, Measurement, Points

MEASUREMENTS_TO_START = 4
_AGREEMENT = 0.15  # of log scale, between the readings that start it
_STD_TO_START = 0.165  # a vaguer estimate can only keep a scale going
_GATE = 0.35  # of log scale; a reading further off than this is an outlier
_DRIFT = 0.07  # of log scale in a second, that carrying it between frames does not see
_BOULDER = 2.0  # times its own size: the expected error of a drop in an unseen altitude
_HISTORY = 2.0  # seconds of frames kept for late readings
_PROBATION = 3.0  # seconds for which an unseen beam's new level must hold
_CORRECTION_FADE = 0.5  # seconds


@dataclass(frozen=True)
class Scale:
    factor: float  # metres for each unit of this frame's relative depth
    source: str
    correction: Floats | None = None  # from sparse points: added to log depth, at any size


class _Queued(NamedTuple):
    measurement: Measurement
    source: str
    time: float | None
    lag: float
    certain: bool


class _PastFrame(NamedTuple):
    time: float
    coarse: CoarseFrame
    drift: float  # how far the network's own unit has moved since the scene began


class ScaleTracker:
    """Give it readings as they come with `add`, and every frame in order with `update`.

    Each frame's relative depth has a unit of its own. Matching one frame with the next carries the
    scale across, and a Kalman filter corrects it with the readings that pass a gate.
    """

    def __init__(self, timeout: float = 1.0) -> None:
        self.timeout = timeout
        self.reason = "no reading has arrived"  # why `update` last gave no scale
        self._waiting: deque[_Queued] = deque(maxlen=32)
        self._frames: deque[_PastFrame] = deque(maxlen=128)
        self._candidates: deque[tuple[float, float]] = deque(maxlen=MEASUREMENTS_TO_START + 1)
        self._log_scale: float | None = None  # for a frame with no drift
        self._variance = self._accepted_at = 0.0
        self._source = self._rejection = ""
        self._disputed: tuple[float, float] | None = (
            None  # the last scale, and when its probation ends
        )
        self._correction: tuple[float, Floats] | None = None

    def add(
        self,
        measurement: Measurement,
        source: str = "",
        time: float | None = None,
        lag: float = 0.0,
        *,
        certain: bool = False,
    ) -> None:
        """Queue a reading for the next `update`.

        `time` is believed only if it is close to the frames'. `lag` is the sensor's own delay. A
        `certain` reading starts a scale with no others to confirm it, as a single photo needs.
        """
        source = source or type(measurement).__name__.lower()
        self._waiting.append(_Queued(measurement, source, time, lag, certain))

    def reject(self, why: str) -> None:
        """Note a reading that was unusable, for `reason` to report."""
        self._rejection = why

    def reset(self, why: str) -> None:
        if self._log_scale is not None or self._candidates:
            self.reason = why
        self._frames.clear()
        self._candidates.clear()
        self._log_scale = self._disputed = self._correction = None

    def update(self, result: Result, camera: Camera, time: float) -> Scale | None:
        """This frame's scale, if one is known. `time` is in seconds."""
        if self._log_scale is None and not (self._waiting or self._candidates):
            self._frames.clear()  # nothing to carry, so a vehicle with no sounder pays nothing
            self._disputed = None
            self.reason, self._rejection = self._rejection or self.reason, ""
            return None
        frame = self._advance(CoarseFrame(result, camera), time)
        if self._log_scale is not None and time - self._accepted_at > self.timeout:
            self._go_stale(time)
        while self._waiting:
            self._take(self._waiting.popleft(), time)
        if self._log_scale is None:
            self.reason, self._rejection = self._rejection or self.reason, ""
            return None
        correction = None
        if self._correction:
            correction = self._correction[1] * math.exp(
                (self._correction[0] - time) / _CORRECTION_FADE
            )
        return Scale(math.exp(self._log_scale - frame.drift), self._source, correction)

    def _advance(self, coarse: CoarseFrame, time: float) -> _PastFrame:
        drift = 0.0
        if self._frames:
            last = self._frames[-1]
            if time < last.time:
                self.reset("time jumped back")
            elif (change := unit_change(last.coarse, coarse)) is None:
                self.reset("the scene changed abruptly")
            else:
                drift = last.drift + change
                self._variance += _DRIFT**2 * max(time - last.time, 0.01)
        while self._frames and time - self._frames[0].time > _HISTORY:
            self._frames.popleft()
        while (
            self._candidates
            and time - self._candidates[0][0] > MEASUREMENTS_TO_START * self.timeout
        ):
            self._candidates.popleft()
        self._frames.append(_PastFrame(time, coarse, drift))
        return self._frames[-1]

    def _go_stale(self, time: float) -> None:
        assert self._log_scale is not None
        if len(self._candidates) >= 2:
            self._disputed = self._log_scale, time + _PROBATION
        self.reason = f"no usable reading for {self.timeout:g} s"
        if self._rejection:
            self.reason, self._rejection = f"{self.reason}: {self._rejection}", ""
        self._log_scale = self._correction = None

    def _take(self, waiting: _Queued, now: float) -> None:
        measurement, source, time, lag, certain = waiting
        # A stamp far from the frames' comes from another clock; then only its arrival dates it.
        time = (time if time is not None and now - self.timeout < time < now else now) - lag
        frame = min(reversed(self._frames), key=lambda seen: abs(seen.time - time))
        estimate = self._estimate(measurement, frame.coarse, now)
        if isinstance(estimate, str):
            self._rejection = estimate
            return
        measured = estimate.log_scale + frame.drift
        # Points are many readings in one, already checked against each other.
        if isinstance(measurement, Points) or (certain and self._log_scale is None):
            self._log_scale, self._variance = measured, estimate.std**2
        elif self._log_scale is not None and abs(measured - self._log_scale) < _GATE:
            # What lies on a seabed can only shorten an altitude, so a drop is believed slowly.
            drop = 0 if estimate.seen else max(self._log_scale - measured, 0)
            gain = self._variance / (self._variance + estimate.std**2 + (_BOULDER * drop) ** 2)
            self._log_scale += gain * (measured - self._log_scale)
            self._variance *= 1 - gain
        elif estimate.std > _STD_TO_START:
            self._rejection = "too little of the view is seabed to start a scale"
            return
        else:
            self._candidates.append((now, measured))
            if not self._start(estimate, now):
                return
        self._candidates.clear()
        self._accepted_at, self._source, self._rejection, self._disputed = now, source, "", None

    def _estimate(
        self, measurement: Measurement, coarse: CoarseFrame, now: float
    ) -> ranging.ScaleEstimate | str:
        if isinstance(measurement, Points):
            found = sparse.from_points(measurement, coarse)
            if isinstance(found, str):
                return found
            self._correction = now, found[1]
            return found[0]
        if not 0 < measurement.distance < math.inf:
            return f"a distance of {measurement.distance:g} is not a measurement"
        if isinstance(measurement, Beam):
            return ranging.from_beam(measurement, coarse)
        assert isinstance(measurement, Altitude)
        return ranging.from_altitude(measurement, coarse)

    def _start(self, estimate: ranging.ScaleEstimate, now: float) -> bool:
        """Adopt the candidates' scale, if there is none yet and enough of them agree."""
        values = np.array([value for _, value in self._candidates])
        agreeing = np.abs(values - np.median(values)) < _AGREEMENT
        if self._log_scale is not None:
            self._rejection = "the readings disagree with the scale so far"
            return False
        if agreeing.sum() < MEASUREMENTS_TO_START or not agreeing[-1]:
            self._rejection = f"waiting for {MEASUREMENTS_TO_START} consistent readings"
            return False
        level = float(values[agreeing].mean())
        if self._disputed and not estimate.seen:
            before, until = self._disputed
            if now < until and abs(level - before) > _GATE:
                self._rejection = "the altitude jumped while the view did not, as over a ledge"
                return False
        self._log_scale, self._variance = level, estimate.std**2 / MEASUREMENTS_TO_START
        return True
