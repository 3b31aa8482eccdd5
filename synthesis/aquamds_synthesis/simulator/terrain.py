"""The seabed's height."""

import numpy as np
from scipy import ndimage

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng, fractal, log_uniform, sometimes
from aquamds_synthesis.simulator.shapes import waves

# Each is repeated in proportion to its share of a mixed data set.
KINDS = (*["plain", "reef"] * 3, *["canyon", "harbour"] * 2, "wall", "mud", "tank")
_SAMPLES = 256
_STRETCH = 4.0  # grid lines are sinh-spaced: 11 cm apart in the middle, metres apart at the rim
_REACH = 3.5


class Terrain:
    """A height field some 110 m across, with a mask of where it is rock and not sand."""

    def __init__(self, rng: Rng, kind: str) -> None:
        self.kind = kind
        self.half_size = np.full(2, 4.0)  # metres: a tank's floor, or where a site's things stand
        if kind == "tank":
            self.half_size = log_uniform(rng, 1.3, 6) * rng.uniform(1, 1.7, 2)
        line = _STRETCH * np.sinh(np.linspace(-_REACH, _REACH, _SAMPLES))
        x, y = np.meshgrid(line, line)

        def noise(metres: float, slope: float, lowest: float = 2) -> Floats:
            where = np.array([y, x]) * 128 / metres
            return ndimage.map_coordinates(
                fractal(rng, 128, slope, lowest), where, order=1, mode="grid-wrap"
            )

        height = noise(60, 2.8) * log_uniform(rng, 0.03, 0.7) + noise(7, 2.2) * rng.uniform(0, 0.04)
        height += x * sometimes(rng, 0.4, rng.normal(0, 0.22))
        outcrop = noise(rng.uniform(15, 45), 2.1, 4) - rng.uniform(-0.8, 1.0)
        rise = log_uniform(rng, 0.25, 1.8)
        if kind == "plain":
            outcrop -= rng.uniform(1, 4)
        elif kind in ("tank", "harbour", "mud"):
            outcrop -= np.inf
            height *= 0 if kind == "tank" else 0.5
        elif kind in ("canyon", "wall"):
            across = x + 1.2 * noise(50, 3.2)
            edge = np.abs(across) if kind == "canyon" else across
            outcrop = (edge - log_uniform(rng, 0.4, 3)) * rng.uniform(0.4, 1.2) + 0.4 * outcrop
            rise = rng.uniform(1.5, 7)
        rock = np.tanh(np.maximum(outcrop, 0) * rng.uniform(0.6, 2))
        crags = np.abs(noise(14, 2.3, 5)) * rng.uniform(0.1, 0.4) + noise(5, 1.8, 4) * 0.04
        self.height = height + rock * rise + np.minimum(rock * 3, 1) * crags
        self.rocky = ndimage.binary_dilation(rock > 0, np.ones((3, 3)))  # so it ends on the flat
        self.grid = np.dstack([x, y, self.height])
        if kind in ("canyon", "wall"):  # a height field alone has no ledges or overhangs
            bulges = sum(
                waves(rng, self.grid[None], frequency)[0, ..., 0] / frequency
                for frequency in (0.7, 1.8, 4.5)
            )
            lean = rng.uniform(0, 0.3) * rise * rock * np.tanh(across)
            self.grid[..., 0] += np.minimum(rock * 4, 1) * bulges * rng.uniform(0.08, 0.3) - lean

    def under(self, xy: Floats) -> Floats:
        """The points of the seabed at ... x 2 positions."""
        index = (np.arcsinh(xy / _STRETCH) / _REACH + 1) * (_SAMPLES - 1) / 2
        z = ndimage.map_coordinates(
            self.height, [index[..., 1], index[..., 0]], order=1, mode="nearest"
        )
        return np.concatenate([xy, z[..., None]], -1)
