"""Water, sunlight and cameras, sampled from 400 to 700 nm."""

from functools import cache
from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.errors import InputError

GAMMA = 2.2  # between linear light and pixel values
WAVELENGTHS = np.arange(400.0, 701.0, 10.0)
WATER_TYPES = ("I", "IA", "IB", "II", "III", "1C", "3C", "5C", "7C", "9C")
Cameras = dict[str, Floats]  # name -> 3 x wavelengths
# Irradiance at the surface in W / m^2 / nm: ASTM G173-03, global tilt, as pvlib carries it.
SUNLIGHT = np.array([
    1.1141, 1.0485, 1.1232, 0.87462, 1.3499, 1.5595, 1.5291, 1.5077, 1.6181, 1.6224, 1.5451,
    1.5481, 1.5236, 1.5446, 1.4825, 1.5399, 1.474, 1.4816, 1.502, 1.3709, 1.4753, 1.4686,
    1.4739, 1.3924, 1.434, 1.3594, 1.3992, 1.4196, 1.3969, 1.1821, 1.2823,
])  # fmt: skip

_DATABASE_SAMPLES = 33  # 400 to 720 nm


@cache
def attenuation(water_type: str) -> Floats:
    """Diffuse attenuation per metre: Jerlov, Marine Optics (1976), table XXVII."""
    import jerlov

    return np.asarray(jerlov.water(water_type, source="jerlov1976").kd(WAVELENGTHS))


def transmission(response: Floats, water_type: str, metres: Floats | float) -> Floats:
    """The share of sunlight that each channel keeps after a path in water: ... x 3."""
    weights = response * SUNLIGHT
    kept = np.exp(-np.multiply.outer(metres, attenuation(water_type)))
    return kept @ (weights / weights.sum(1, keepdims=True)).T


@cache
def plausible_cameras() -> Cameras:
    """Bayer sensors of our own making: three bells with some leakage, behind an infrared cut."""
    rng = np.random.default_rng(0)
    cameras = {}
    for number in range(28):
        peak = rng.normal((600, 532, 460), 7)[:, None]
        below, above = rng.uniform(0.8, 1.25, (2, 3)) * ((19, 38, 29), (38, 36, 29))
        width = np.where(peak > WAVELENGTHS, below[:, None], above[:, None])
        bells = np.exp(-0.5 * ((WAVELENGTHS - peak) / width) ** 2) + rng.uniform(
            0.003, 0.04, (3, 1)
        )
        cut = 1 + np.exp((WAVELENGTHS - rng.uniform(650, 680)) / 8)
        cameras[f"plausible-{number:02}"] = bells / cut
    return cameras


def read_cameras(path: Path) -> Cameras:
    """Read the database of Jiang et al. (2013): a name, then a line each for R, G and B."""
    rows: dict[str, list[list[float]]] = {}
    name = ""
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        try:
            values = [float(word) for word in line.split()]
        except ValueError:
            name = line.strip()
            continue
        if values:
            rows.setdefault(name, []).append(values)
    for name, lines in rows.items():
        if [len(values) for values in lines] != [_DATABASE_SAMPLES] * 3:
            raise InputError(f"{path}: {name!r} needs three lines of {_DATABASE_SAMPLES} values")
    if not rows:
        raise InputError(f"{path} holds no camera responses")
    return {name: np.array(lines)[:, : len(WAVELENGTHS)] for name, lines in rows.items()}
