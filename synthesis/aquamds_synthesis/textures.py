"""Tileable procedural patterns, looked up without aliasing."""

from functools import cache

import cv2
import numpy as np
from scipy import ndimage, spatial

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng, fractal, standardised

TILE = 256
_LEVELS = 8  # each twice as blurred as the last
_CELL = TILE + 1  # with one wrapped row and column, for bilinear look-up

# Indices into the bank, by what the patterns look like.
CLOUDS = range(0, 6)
GRAIN = range(6, 14)
CELLS = range(14, 20)
RIPPLES = range(20, 23)
CAUSTICS = range(23, 26)


def _cells(rng: Rng, count: int, warp: float) -> tuple[Floats, Floats, Floats]:
    """Distance to the nearest seed and to the cell's wall, in cell widths, and a value per cell."""
    grid = np.moveaxis(np.mgrid[:TILE, :TILE], 0, -1) / TILE
    grid += warp * np.stack([fractal(rng, TILE, 2.6, 4) for _ in range(2)], -1)
    distance, index = spatial.cKDTree(rng.random((count, 2)), boxsize=1).query(grid % 1, k=2)
    distance *= count**0.5
    return (
        distance[..., 0],
        distance[..., 1] - distance[..., 0],
        rng.normal(size=count)[index[..., 0]],
    )


def _patterns(rng: Rng) -> list[Floats]:
    patterns = [fractal(rng, TILE, slope, 2) for slope in (0.9, 1.0, 1.1, 1.2, 1.35, 1.5)]
    for count, stone in zip((300, 700, 1500, 3000) * 2, [0.25] * 4 + [0.5] * 4, strict=True):
        centre, _, value = _cells(rng, count, 0.004)
        stones = np.clip((stone * (0.5 + 0.4 * np.abs(value)) - centre) * 6, 0, 1) * (value + 0.5)
        patterns.append(standardised(stones) + 0.7 * fractal(rng, TILE, 0.8, 4))
    for count in (60, 150, 400):
        centre, wall, value = _cells(rng, count, 0.008)
        rough = 0.6 * fractal(rng, TILE, 1.0, 4)
        patterns.append(standardised(np.minimum(wall, 0.3) + 0.08 * value) + rough)
        patterns.append(standardised(-(centre**1.5) + 0.1 * value) + rough)
    for waves in (10, 16, 24):
        phase = np.arange(TILE) * 2 * np.pi * waves / TILE + 2.5 * fractal(rng, TILE, 3, 3)
        patterns.append(np.sin(phase) + 0.25 * fractal(rng, TILE, 1.0, 4))
    for count, width in ((40, 0.06), (70, 0.1), (50, 0.2)):
        lines = np.exp(-_cells(rng, count, 0.025)[1] / width)
        patterns.append(lines * np.exp(0.6 * fractal(rng, TILE, 2.5, 3)))
    return [standardised(pattern) for pattern in patterns]


def tile(pattern: int) -> Floats:
    """One pattern, sharp, with its wrapped row and column."""
    return _atlas()[pattern * _CELL : (pattern + 1) * _CELL, :_CELL, 0]


@cache
def _atlas() -> Floats:
    """One row for each pattern and one column for each blur; value and its two slopes."""
    rows = []
    for pattern in _patterns(np.random.default_rng(0)):
        spectrum, row = np.fft.fft2(pattern), []
        for level in range(_LEVELS):
            value = np.fft.ifft2(ndimage.fourier_gaussian(spectrum, 0.4 * 2**level)).real
            slopes = [np.roll(value, -1, axis) - np.roll(value, 1, axis) for axis in (1, 0)]
            row.append(np.pad(np.dstack([value, *slopes]), ((0, 1), (0, 1), (0, 0)), "wrap"))
        rows.append(np.hstack(row))
    return np.vstack(rows).astype(np.float32)


def look_up(pattern: Floats | int, u: Floats, v: Floats, footprint: Floats) -> Floats:
    """Value and slopes, h x w x 3, at (u, v) in tiles, for pixels `footprint` tiles wide."""
    level = np.clip(np.rint(np.log2(footprint * TILE + 1e-6)), 0, _LEVELS - 1)
    x = (u - np.floor(u)) * TILE + level * _CELL
    y = (v - np.floor(v)) * TILE + pattern * _CELL
    return cv2.remap(_atlas(), x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
