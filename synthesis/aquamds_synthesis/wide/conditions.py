"""Everything that is drawn for one underwater image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aquamds_synthesis import spectra
from aquamds_synthesis.draws import Rng, log_uniform, sometimes

Triple = tuple[float, ...]
_TYPE_SHARES = np.array([3, 3, 3, 3, 3, 3, 3, 2, 1.2, 0.8])


@dataclass(frozen=True)
class Conditions:
    water_type: str
    camera: str
    below_surface: float  # metres
    typical_range: float  # metres; haze and lamps are sized for it
    attenuation: Triple  # per metre
    backscatter: Triple  # per metre
    daylight: Triple
    veil: Triple  # open water's colour, as a reflectance
    veil_slope: float  # how much brighter the water is overhead
    forward_scatter: float
    caustics: float
    caustics_tile: float  # metres
    lamps: tuple[float, float]  # two lamps, mirrored about the camera; 1 matches full daylight
    lamp_colour: Triple
    lamp_position: Triple  # metres, optical frame
    lamp_cone: float  # half-angle in radians
    vignetting: float
    white_balance: Triple
    saturation: float
    monochrome: float  # 0 or 1
    exposure: float  # mean linear level
    gamma: float
    contrast: float
    softness: float
    noise: float
    compression: float  # JPEG's quantisation step; 0 for none
    snow: float  # particles for each 10,000 pixels of a 512-pixel-wide image
    streaks: float


def _triple(values: Any) -> Triple:
    return tuple(float(value) for value in values)


def draw_conditions(
    rng: Rng, typical_range: float, cameras: spectra.Cameras | None = None
) -> Conditions:
    cameras = cameras or spectra.plausible_cameras()
    water_type = str(rng.choice(spectra.WATER_TYPES, p=_TYPE_SHARES / _TYPE_SHARES.sum()))
    camera = str(rng.choice(list(cameras)))
    below = log_uniform(rng, 0.7, min(35, 2.5 / spectra.attenuation(water_type).min()))
    path = np.array([below, below + 3])
    daylight, further = spectra.transmission(cameras[camera], water_type, path)
    # Jerlov's figures set the colour. How far one sees also depends on the particles of the day
    # and the size of the scene, so the optical thickness at the typical range is drawn instead.
    absorption = np.log(daylight / further) / 3 + np.array([rng.uniform(0, 0.15), 0, 0])
    attenuation = absorption + log_uniform(rng, 0.02, 0.4)
    thickness = log_uniform(rng, 0.12, 1.3)
    attenuation *= thickness / typical_range / attenuation.min()
    attenuation = np.minimum(attenuation, attenuation.min() + 2.0 / typical_range)
    veil = (attenuation.min() / attenuation) ** rng.uniform(0.3, 1.4)
    veil *= np.exp(rng.normal(0, 0.1, 3) + rng.normal(0, 0.3) * np.array([-0.3, -0.3, 1]))
    daylight /= daylight.max()
    balance = daylight ** -sometimes(rng, 0.45, rng.uniform(0, 0.9))
    lamp = sometimes(rng, 0.2, 1.0)
    dimming = log_uniform(rng, 0.002, 0.8) if lamp else 1.0
    return Conditions(
        water_type=water_type,
        camera=camera,
        below_surface=below,
        typical_range=typical_range,
        attenuation=_triple(attenuation),
        backscatter=_triple(attenuation.min() * (attenuation / attenuation.min()) ** rng.random()),
        daylight=_triple(daylight * dimming),
        veil=_triple(veil * log_uniform(rng, 0.022, 0.45)),
        veil_slope=rng.uniform(-0.3, 1.8),
        forward_scatter=sometimes(rng, 0.6, rng.uniform(0, 1)),
        caustics=sometimes(rng, 0.3 if below < 10 else 0, rng.uniform(0.1, 0.55)),
        caustics_tile=log_uniform(rng, 2, 7),
        lamps=(lamp, sometimes(rng, 0.5, lamp)),
        lamp_colour=_triple(np.exp(rng.normal(0, 0.2) * np.array([1, 0, -1]))),
        lamp_position=_triple(
            rng.uniform((-0.3, -0.25, -0.1), (0.3, 0.15, 0)) * typical_range**0.5
        ),
        lamp_cone=rng.uniform(0.35, 1.1),
        vignetting=sometimes(rng, 0.5, rng.uniform(0, 0.7)),
        white_balance=_triple((1 if lamp else balance) * np.exp(rng.normal(0, 0.07, 3))),
        saturation=1 + sometimes(rng, 0.6, rng.uniform(-0.1, 0.3)),
        monochrome=sometimes(rng, 0.05, 1.0),
        exposure=log_uniform(rng, 0.012, 0.1) if rng.random() < 0.35 else rng.uniform(0.08, 0.36),
        gamma=log_uniform(rng, 1.5, 2.6),
        contrast=sometimes(rng, 0.5, rng.uniform(0, 0.7)),
        softness=rng.uniform(0, 0.9),
        noise=log_uniform(rng, 0.001, 0.012),
        compression=sometimes(rng, 0.25, rng.uniform(0.005, 0.04)),
        snow=sometimes(rng, 0.35, log_uniform(rng, 0.5, 40)),
        streaks=sometimes(rng, 0.25, rng.uniform(0, 5)),
    )


def preset(conditions: Conditions, name: str) -> Conditions:
    """The drawn conditions, forced into one of the cases that the results are reported for."""
    thickness = min(conditions.attenuation) * conditions.typical_range
    daylight = _triple(np.divide(conditions.daylight, max(conditions.daylight)))
    sunlit = replace(conditions, lamps=(0.0, 0.0), daylight=daylight, monochrome=0.0)
    if name in ("clear", "turbid"):
        factor = (0.3 if name == "clear" else 1.2) / thickness
        return replace(
            sunlit,
            attenuation=_triple(np.multiply(conditions.attenuation, factor)),
            backscatter=_triple(np.multiply(conditions.backscatter, factor)),
            exposure=max(conditions.exposure, 0.12),
        )
    if name == "lamps":
        return replace(sunlit, lamps=(1.0, 1.0), daylight=(0.0,) * 3, white_balance=(1.0,) * 3)
    return replace(sunlit, monochrome=1.0) if name == "mono" else conditions


class Stacked:
    """A batch of conditions, whose fields read as B x n x 1 x 1 tensors."""

    def __init__(self, members: Sequence[Conditions], device: torch.device) -> None:
        self.members, self.device = members, device

    def __getattr__(self, name: str) -> Tensor:
        values = torch.tensor([getattr(member, name) for member in self.members])
        setattr(self, name, values.float().view(len(self.members), -1, 1, 1).to(self.device))
        return getattr(self, name)

    def having(self, name: str) -> tuple[list[int], "Stacked"]:
        """The members for which a field is not zero, so that the rest skip that effect's work."""
        rows = [row for row, member in enumerate(self.members) if np.any(getattr(member, name))]
        return rows, Stacked([self.members[row] for row in rows], self.device)
