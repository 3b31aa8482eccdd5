"""Random draws that both the water and the simulator use."""

import math

import numpy as np

from aquamds_ros.core.arrays import Floats

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sometimes(rng: Rng, chance: float, value: float) -> float:
    """`value` with the given chance, else zero."""
    return float(value) if rng.random() < chance else 0.0


def fractal(rng: Rng, size: int, slope: float, lowest: float = 1.0) -> Floats:
    """Tileable unit-variance noise whose amplitude falls as frequency ** -slope past `lowest`."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) * size
    spectrum = np.fft.rfft2(rng.standard_normal((size, size)))
    spectrum *= np.hypot(frequency, lowest) ** -slope
    return standardised(np.fft.irfft2(spectrum))


def standardised(values: Floats) -> Floats:
    return ((values - values.mean()) / values.std()).astype(np.float32)
