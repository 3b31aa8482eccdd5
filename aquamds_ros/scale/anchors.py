"""Surfaces that a sensor has found, which outrank the network where it sees only open water."""

from collections import deque

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.scale.measurements import Beam
from aquamds_ros.scale.ranging import footprint

_LIFETIME = 0.5  # seconds
_LEAST_RADIUS = 0.015  # radians
_ECHOES, _AGREEMENT = 4, 1.15  # an echo counts once so many in a row are within this factor


class Anchors:
    def __init__(self) -> None:
        self._found: dict[tuple[str, int], tuple[float, Floats, float]] = {}
        self._echoes: dict[tuple[str, int], deque[float]] = {}

    def add_points(self, source: str, time: float, xyz: Floats) -> None:
        self._found[source, -1] = time, xyz, _LEAST_RADIUS

    def add_echo(self, source: str, number: int, time: float, beam: Beam) -> None:
        """From the `number`th beam of a sensor, which has landed on what looks like open water."""
        echoes = self._echoes.setdefault((source, number), deque(maxlen=_ECHOES))
        echoes.append(beam.distance)
        if len(echoes) == _ECHOES and max(echoes) < _AGREEMENT * min(echoes):
            end, radius = footprint(beam)
            self._found[source, number] = time, end[None], max(radius, _LEAST_RADIUS)

    def move(self, after_from_before: Pose) -> None:
        """Follow the camera's motion, in metres."""
        for key, (time, xyz, radius) in self._found.items():
            self._found[key] = time, after_from_before.transform(xyz), radius

    def at(self, now: float) -> Floats | None:
        """Rows of x, y and z in metres, and an angular radius."""
        self._found = {key: one for key, one in self._found.items() if now - one[0] <= _LIFETIME}
        if not self._found:
            return None
        return np.vstack([np.insert(xyz, 3, radius, 1) for _, xyz, radius in self._found.values()])
