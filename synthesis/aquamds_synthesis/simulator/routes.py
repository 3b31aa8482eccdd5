"""How a vehicle moves during a dive. Each route gives the body's pose at any time."""

import math
from typing import Protocol

import numpy as np
from scipy import ndimage

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng
from aquamds_synthesis.simulator.terrain import Terrain
from aquamds_synthesis.simulator.viewpoints import Track, pose_of

BARRIER_X = 3.0  # metres: where the wall or net stands that an approach ends at


class Route(Protocol):
    path: Floats  # n x 3 points that props keep clear of

    def pose(self, seconds: float) -> Floats:
        """4 x 4, from the body (x ahead, z up) to the world."""


def _smoothstep(share: float) -> float:
    share = min(max(share, 0), 1)
    return share * share * (3 - 2 * share)


def _sway(seconds: float) -> tuple[float, float]:
    """Pitch and roll in degrees."""
    return 2 * math.sin(0.9 * seconds), 3 * math.sin(0.6 * seconds)


class Manoeuvres:
    """Round the loop in 12 s cycles: cruise, hover, turn on the spot and back, and cruise on."""

    _CYCLE, _STOP, _GO, _RAMP = 12.0, 3.0, 8.5, 1.5  # seconds
    _TURN = 30.0  # degrees

    def __init__(self, rng: Rng, terrain: Terrain) -> None:
        self._loop = Track(rng, terrain)
        self.path = self._loop.path

    def _ramp(self, seconds: float) -> float:
        """The integral of a smoothstep that starts at time 0."""
        share = min(max(seconds / self._RAMP, 0), 1)
        return self._RAMP * (share**3 - share**4 / 2) + max(seconds - self._RAMP, 0)

    def pose(self, seconds: float) -> Floats:
        cycles, phase = divmod(seconds, self._CYCLE)
        idle = self._ramp(phase - self._STOP) - self._ramp(phase - self._GO)
        cruised = seconds - idle - cycles * (self._GO - self._STOP)
        turn = _smoothstep((phase - 5.5) / 2) - _smoothstep((phase - 7.5) / 2.5)
        surge = 0.015 * np.sin(np.array([1.3, 0.9, 1.7]) * seconds)  # no vehicle holds quite still
        return self._loop.pose(cruised) @ pose_of(surge, self._TURN * turn, 0, 0)


class Survey:
    """Overlapping legs at a fixed heading and depth, which end where they began."""

    _LEG, _WIDTH = 4.0, 2.0  # metres
    _LEG_SECONDS, _LEGS = 9.0, 4

    def __init__(self, rng: Rng, terrain: Terrain) -> None:
        times = np.linspace(0, self._LEGS * self._LEG_SECONDS, 256)
        self.path = terrain.under(np.array([self._xy(seconds) for seconds in times]))
        self.path[:, 2] = self.path[:, 2].max() + rng.uniform(1.6, 2.2)

    def _xy(self, seconds: float) -> tuple[float, float]:
        phase = math.pi * seconds / self._LEG_SECONDS
        across = -math.cos(2 * phase / self._LEGS - 0.4)
        return -self._LEG / 2 * math.cos(phase), self._WIDTH / 2 * across

    def pose(self, seconds: float) -> Floats:
        position = np.array([*self._xy(seconds), self.path[0, 2]])
        return pose_of(position, 5 * math.sin(0.3 * seconds), *_sway(seconds))


class Approach:
    """Towards the plane x = BARRIER_X, slowing to a hover in front of it."""

    _START, _END = 5.5, 0.9  # metres from the barrier
    _SECONDS = 8.0  # the time constant of slowing down

    def __init__(self, rng: Rng, terrain: Terrain) -> None:
        x = BARRIER_X - np.linspace(self._START, self._END, 64)
        self.path = terrain.under(np.column_stack([x, 0 * x]))
        ground = ndimage.maximum_filter1d(self.path[:, 2], 21)
        self.path[:, 2] = ndimage.gaussian_filter1d(ground, 8) + rng.uniform(1.1, 2.0)

    def pose(self, seconds: float) -> Floats:
        gone = (self._START - self._END) * math.tanh(seconds / self._SECONDS)
        x = BARRIER_X - self._START + gone
        z = np.interp(x, self.path[:, 0], self.path[:, 2])
        position = np.array([x, 0.15 * math.sin(0.7 * seconds), z])
        return pose_of(position, 4 * math.sin(0.5 * seconds), *_sway(seconds))


def draw_route(name: str, rng: Rng, terrain: Terrain) -> Route:
    if name in ("wall", "net"):
        return Approach(rng, terrain)
    if name == "survey":
        return Survey(rng, terrain)
    return Manoeuvres(rng, terrain) if name == "manoeuvres" else Track(rng, terrain)
