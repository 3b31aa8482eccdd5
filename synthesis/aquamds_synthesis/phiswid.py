"""PHISWID as published: colour shift (algorithm 1) and marine snow (equations 9 to 14).

Like the paper, it works on sRGB values.
"""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_synthesis import spectra
from aquamds_synthesis.draws import Rng

WATER_TYPES = spectra.WATER_TYPES[:7]
NEAREST, FARTHEST = 0.5, 14.0  # metres; every scene's depth is stretched to this range
_TABLE_STEPS = 4096

# Table VII. A particle's distance R, from 0 to 255, puts it in one of four layers.
LAYER_LIMITS = (64, 128, 192)
SIGMAS = {"H": (7, 5, 3, 3), "V": (7, 5, 4, 4)}
GAINS = {"H": (80, 100, 150, 200), "V": (70, 80, 120, 150)}
THRESHOLDS = {"H": 80, "V": 28}
LAPLACIAN_SHAPE = 0.2
COUNTS = {"H": 40, "V": 30}  # the means; both have a variance of 5
# The paper gives neither D nor the constant of equations 12 and 13. These reproduce the authors'
# pairs, where a particle is about 10 pixels wide with a flat peak of 95 to 100.
BRIGHTNESS = 100.0
PLATEAUS = {"H": 97.0, "V": 28.0}


@dataclass(frozen=True)
class Shift:
    water_type: str
    camera: str
    vertical: float  # metres below the surface
    background: tuple[float, ...]


Particles = dict[str, list[tuple[int, int, float]]]  # type -> (x, y, R)


def draw_shift(rng: Rng, cameras: spectra.Cameras, water_type: str | None = None) -> Shift:
    return Shift(
        water_type or str(rng.choice(WATER_TYPES)),
        str(rng.choice(list(cameras))),
        rng.uniform(0.5, 1.0),
        tuple(rng.uniform((0.4, 0.7, 0.7), (0.5, 0.8, 0.8)).tolist()),
    )


def draw_particles(rng: Rng, size: Size) -> Particles:
    return {
        kind: [
            (int(rng.integers(size[0])), int(rng.integers(size[1])), rng.uniform(0, 255))
            for _ in range(round(rng.normal(mean, math.sqrt(5))))
        ]
        for kind, mean in COUNTS.items()
    }


def shift_colours(clean: Bytes, depth: Floats, shift: Shift, cameras: spectra.Cameras) -> Floats:
    """Equation 1, in levels of 255.

    Put equations 4 and 5 into 2 and 3, and the product of both transmissions is simply the light
    kept over the whole path. That is smooth in distance, so it is tabulated.
    """
    response = cameras[shift.camera]
    distances = shift.vertical + np.linspace(NEAREST, FARTHEST, _TABLE_STEPS)
    table = spectra.transmission(response, shift.water_type, distances).astype(np.float32)
    vertical = spectra.transmission(response, shift.water_type, shift.vertical)
    veil = (255 * np.array(shift.background) * (vertical - table)).astype(np.float32)
    near, far = float(depth.min()), float(depth.max())
    steps = ((depth - near) * ((_TABLE_STEPS - 1) / max(far - near, 1e-9)) + 0.5).astype(np.intp)
    return np.take(table, steps, axis=0) * clean + np.take(veil, steps, axis=0)


def edge_kernel() -> Floats:
    """Equation 13's filter: the image less its Laplacian, which is what sharpens an edge."""
    corner, side = LAPLACIAN_SHAPE, 1 - LAPLACIAN_SHAPE
    kernel = -np.array([[corner, side, corner], [side, -4, side], [corner, side, corner]])
    kernel /= 1 + LAPLACIAN_SHAPE
    kernel[1, 1] += 1
    return kernel


@cache
def _spot(kind: str, layer: int) -> Floats:
    """One particle before the threshold. The blur is linear, so layers are sums of these."""
    sigma = SIGMAS[kind][layer]
    bell = cv2.getGaussianKernel(8 * sigma + 1, sigma)
    return (GAINS[kind][layer] * BRIGHTNESS * bell @ bell.T).astype(np.float32)


def snow_layer(particles: Particles, size: Size) -> Floats:
    """H + V of equation 14, height x width.

    Type V is type H with its edge enhanced, so the filter follows the threshold. In the order of
    equation 13, the threshold would flatten the very rim that the filter raises.
    """
    margin = 4 * max(SIGMAS["H"] + SIGMAS["V"])
    layer_sum, *planes = np.zeros((3, size[1] + 2 * margin, size[0] + 2 * margin), np.float32)
    totals = dict(zip("HV", planes, strict=True))
    for kind, members in particles.items():
        layers = np.searchsorted(LAYER_LIMITS, [distance for _, _, distance in members])
        for layer in set(layers):
            spot = _spot(kind, layer)
            windows = [
                np.s_[y : y + len(spot), x : x + len(spot)]
                for (x, y, _), at in zip(members, layers, strict=True)
                if at == layer
                for x, y in [(x + margin - len(spot) // 2, y + margin - len(spot) // 2)]
            ]
            for window in windows:
                layer_sum[window] += spot
            for window in windows:
                values = layer_sum[window]
                totals[kind][window] += np.where(values < THRESHOLDS[kind], values, PLATEAUS[kind])
                values[:] = 0  # so that an overlap is counted once
    total = totals["H"] + cv2.filter2D(totals["V"], -1, edge_kernel())
    return total[margin:-margin, margin:-margin]


def synthesise(
    clean: Bytes, depth: Floats, shift: Shift, particles: Particles, cameras: spectra.Cameras
) -> Bytes:
    """The underwater image. `depth` has no holes."""
    snow = snow_layer(particles, (clean.shape[1], clean.shape[0]))
    return cv2.convertScaleAbs(shift_colours(clean, depth, shift, cameras) + cv2.merge([snow] * 3))
