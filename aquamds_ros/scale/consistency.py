"""Disagreements that last, and so come from a calibration and not from noise."""

import math
import statistics
from collections import defaultdict, deque

from aquamds_ros.scale.filter import Rank, ScaleEstimate

# A calibration made in air is off by 0.29 in log focal length, of which about half shows.
_LEAST_MEDIAN, _LEAST_QUARTILE = 0.12, 0.07
_HISTORY = 100  # comparisons; a calibration does not change, so a local fault is soon outvoted
_INTERVAL, _FEWEST = 0.2, 6  # seconds between the comparisons of two sensors, and how many tell
_FRESH = 2.0  # seconds for which an estimate from travel is compared with others
_MOST_BIAS = 0.1
_FALSE_ECHO = 0.5  # no lens makes a range differ by more


class SteadyRatio:
    """A ratio that ought to be 1."""

    def __init__(self, fewest: int) -> None:
        self.wrong: float | None = None  # its median, while most values are clearly to one side
        self._fewest, self._logs = fewest, deque[float](maxlen=_HISTORY)

    def add(self, log_ratio: float) -> None:
        self._logs.append(log_ratio)
        if len(self._logs) >= self._fewest:
            low, median, high = statistics.quantiles(self._logs, method="inclusive")
            clear = max(low, -high) > _LEAST_QUARTILE
            # Once it is wrong, only the quartile clears it, so that the output does not flicker.
            wrong = clear and (self.wrong or abs(median) > _LEAST_MEDIAN)
            self.wrong = math.exp(median) if wrong else None


class CrossCheck:
    """Compares each sensor's estimates with those from travel.

    A wrong focal length stretches depth against sideways travel, so ranges and travel then give
    different scales.
    """

    def __init__(self) -> None:
        self._travel: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=3))
        self._ratios: dict[tuple[str, Rank, str], SteadyRatio] = {}
        self._compared_at: dict[tuple[str, Rank], float] = defaultdict(lambda: -math.inf)

    @property
    def contradiction(self) -> str:
        for (source, rank, other), ratio in self._ratios.items():
            if ratio.wrong and rank == Rank.TRAVEL:
                return f"{source} travels {ratio.wrong:.2f} times as far as {other}; check both"
            if ratio.wrong:
                return (
                    f"the ranges from {source} are {ratio.wrong:.2f} times what the travel from "
                    f"{other} implies; check the camera's calibration, and the beam's mounting"
                )
        return ""

    def add(self, now: float, estimate: ScaleEstimate, source: str) -> None:
        rank = estimate.rank
        if rank == Rank.TRAVEL:
            self._travel[source].append((now, estimate.log_scale))
        if rank not in (Rank.RANGE, Rank.TRAVEL) or estimate.bias > _MOST_BIAS:
            return
        if now - self._compared_at[source, rank] < _INTERVAL:
            return
        self._compared_at[source, rank] = now
        for other, recent in self._travel.items():
            if now - recent[-1][0] < _FRESH and (other, Rank.TRAVEL) != (source, rank):
                difference = estimate.log_scale - statistics.median(value for _, value in recent)
                if rank == Rank.TRAVEL or abs(difference) < _FALSE_ECHO:
                    ratio = self._ratios.setdefault((source, rank, other), SteadyRatio(_FEWEST))
                    ratio.add(difference)
