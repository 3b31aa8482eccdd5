"""A Kalman filter on log scale, and the rules for starting it and for settling disagreements."""

import math
from collections import deque
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Rank(IntEnum):
    """When estimates disagree, the higher rank wins."""

    GUESS = 0  # an altitude over a seabed that is taken to be flat
    RANGE = 1  # a beam on ground that the camera has seen
    TRAVEL = 2  # a distance that the camera has moved
    POINTS = 3


class ScaleEstimate(NamedTuple):
    """What one measurement says of the scale."""

    log_scale: float
    std: float  # of the error that is new in each estimate
    bias: float  # the std of the error that the next estimates will share, so no mean removes it
    rank: Rank


class _Channel:
    """The estimates of one rank from one sensor."""

    def __init__(self, source: str, rank: Rank) -> None:
        self.source, self.rank = source, rank
        self.accepted_at = -math.inf
        self.rejected: deque[tuple[float, ScaleEstimate]] = deque(maxlen=_TO_START[rank] + 1)
        self.rival_since: float | None = None  # since when the rejected agree with each other


_TO_START = {Rank.GUESS: 4, Rank.RANGE: 4, Rank.TRAVEL: 2, Rank.POINTS: 1}  # estimates that agree
_SLOW = 2.0  # seconds; fewer will do if they span this long, as with photos, and none disagrees
_AGREEMENT = 0.15  # of log scale, between them
_MOST_BIAS_TO_START = 0.2  # a vaguer estimate can only keep a scale going
_GATE_SIGMAS, _WIDEST_GATE = 3.0, 0.3
_BIAS_LIFETIME = 1.5  # seconds for which estimates share their bias
_BOULDER = 2.0  # times its own size: the expected error of a drop in an unseen altitude
_ALIVE = 2.0  # seconds for which an accepted estimate speaks for the scale
_DISPUTE = 2.0  # seconds of unanswered disagreement, after which the scale is withheld
_PROBATION = 3.0  # seconds for which ranges must hold a new level, at least
_FORGOTTEN_STD = 0.4  # a vaguer scale says nothing


class ScaleFilter:
    """Call `predict` for each frame, then `correct` with each of its estimates."""

    def __init__(self) -> None:
        self.log_scale: float | None = None
        self._variance = self._bias = 0.0  # more estimates can lower the first, but not the second
        self.confirmed_at = -math.inf
        self._now, self._bias_lifetime = -math.inf, 0.0
        self._channels: dict[tuple[str, Rank], _Channel] = {}
        self._support = 0.0  # seconds for which the scale was confirmed, near where the camera is
        self.disputed = False  # ranges steadily say otherwise, and nothing speaks for the scale

    @property
    def std(self) -> float:
        return math.sqrt(self._variance + self._bias**2)

    @property
    def source(self) -> str:
        """The sensor of highest rank among those that confirmed the scale last."""
        recent = [c for c in self._channels.values() if c.accepted_at > self.confirmed_at - _ALIVE]
        return max(recent, key=lambda channel: channel.rank).source if recent else ""

    def predict(
        self, now: float, variance: float, moved: float, memory: float, *, tracked: bool
    ) -> None:
        """`variance` is the unit's new drift, and `moved` the step as a share of the scene's depth.

        Rejected estimates are kept for `memory` seconds.
        """
        # An untracked frame has a unit and errors of its own, so its estimates share no bias.
        self._now, self._bias_lifetime = now, _BIAS_LIFETIME * tracked
        self._variance += variance
        self._support *= math.exp(-moved)
        if self.std > _FORGOTTEN_STD:
            self.log_scale, self.disputed = None, False
        for channel in self._channels.values():
            while channel.rejected and now - channel.rejected[0][0] > memory:
                channel.rejected.popleft()
                channel.rival_since = None

    def correct(self, estimate: ScaleEstimate, source: str, certain: bool = False) -> str:
        """Returns why the estimate was not used, if so. A `certain` one needs no others."""
        key = source, estimate.rank
        channel = self._channels.setdefault(key, _Channel(*key))
        if self.log_scale is None and certain:
            self._restart(channel, [estimate])
            return ""
        if self.log_scale is not None:
            if estimate.rank == Rank.GUESS and self.std < estimate.bias / 2:
                return ""  # what was measured is still far better
            innovation = estimate.log_scale - self.log_scale
            expected = math.hypot(self.std, estimate.std, estimate.bias)
            if abs(innovation) < min(_GATE_SIGMAS * expected, _WIDEST_GATE):
                self._update(channel, estimate, innovation)
                return ""
        if estimate.bias > _MOST_BIAS_TO_START:
            return "the measurements are too vague to start a scale"
        channel.rejected.append((self._now, estimate))
        agreeing = _agreeing([one for _, one in channel.rejected])
        span = self._now - channel.rejected[0][0]
        unanimous = len(agreeing) == len(channel.rejected) and span >= _SLOW
        if len(agreeing) < _TO_START[channel.rank] and not unanimous:
            if self.log_scale is None:
                return f"waiting for {_TO_START[channel.rank]} consistent measurements"
        elif self.log_scale is None or self._overturns(channel):
            self._restart(channel, agreeing)
            return ""
        return f"the measurements from {source} disagree with the scale so far"

    def _update(self, channel: _Channel, estimate: ScaleEstimate, innovation: float) -> None:
        assert self.log_scale is not None
        if estimate.bias < self._bias:  # a better kind of estimate can take away the difference
            self._variance += self._bias**2 - estimate.bias**2
            self._bias = estimate.bias
        # Estimates that share a bias count as one between them.
        sharing = max(self._bias_lifetime / max(self._now - channel.accepted_at, 0.01), 1)
        noise = estimate.std**2 + sharing * (estimate.bias**2 - self._bias**2)
        if estimate.rank == Rank.GUESS:
            # What lies on a seabed can only shorten an altitude, so a drop is believed slowly.
            noise += sharing * (_BOULDER * min(innovation, 0)) ** 2
        gain = self._variance / (self._variance + noise)
        self.log_scale += gain * innovation
        self._variance *= 1 - gain
        self._bias += gain * (estimate.bias - self._bias)
        self._support += min(self._now - self.confirmed_at, 1)
        self._confirm(channel)

    def _restart(self, channel: _Channel, estimates: list[ScaleEstimate]) -> None:
        values, stds, biases = np.array([estimate[:3] for estimate in estimates]).T
        weights = 1 / (stds**2 + biases**2)
        weights /= weights.sum()
        self.log_scale = float(weights @ values)
        self._variance, self._bias = float(weights**2 @ stds**2), float(weights @ biases)
        self._support = 0.0
        for other in self._channels.values():
            other.accepted_at, other.rival_since = -math.inf, None
        self._confirm(channel)

    def _confirm(self, channel: _Channel) -> None:
        self.confirmed_at = channel.accepted_at = self._now
        channel.rejected.clear()
        channel.rival_since, self.disputed = None, False

    def _overturns(self, rival: _Channel) -> bool:
        """Whether estimates that agree with each other, but not with the scale, replace it."""
        if rival.rival_since is None:
            rival.rival_since = self._now
        lasted = self._now - rival.rival_since
        others = [channel for channel in self._channels.values() if channel is not rival]
        speaking = [other.rank for other in others if self._now - other.accepted_at < _ALIVE]
        if speaking and max(speaking) >= rival.rank and rival.rank != Rank.POINTS:
            return False
        if speaking or rival.rank >= Rank.TRAVEL:
            return True
        # An echo from a fish or from bubbles is steady too. The image would have shown a real
        # change of range, so the new level must outlast the evidence for the old one.
        self.disputed = lasted > _DISPUTE
        return lasted > max(_PROBATION, self._support)


def _agreeing(estimates: list[ScaleEstimate]) -> list[ScaleEstimate]:
    """Those near the median, if the newest is among them."""
    values = sorted(estimate.log_scale for estimate in estimates)
    median, newest = values[len(values) // 2], estimates[-1].log_scale
    if abs(newest - median) >= _AGREEMENT:
        return []
    return [one for one in estimates if abs(one.log_scale - median) < _AGREEMENT]
