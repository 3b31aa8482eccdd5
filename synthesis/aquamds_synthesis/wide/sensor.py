"""From light at the lens to pixel values."""

import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.spectra import GAMMA
from aquamds_synthesis.tensors import blur
from aquamds_synthesis.wide.conditions import Stacked

_DCT = torch.tensor(dct(torch.eye(8).numpy(), norm="ortho", axis=0))
_COARSENESS = 1 + 0.5 * (torch.arange(8) + torch.arange(8)[:, None])  # of each DCT term


def luminance(batch: Tensor) -> Tensor:
    return 0.3 * batch[:, :1] + 0.55 * batch[:, 1:2] + 0.15 * batch[:, 2:]


def vignette(like: Tensor, water: Stacked) -> Tensor:
    x = torch.linspace(-1, 1, like.shape[3], device=like.device)
    y = torch.linspace(-1, 1, like.shape[2], device=like.device)
    return (1 + water.vignetting * (0.6 * x**2 + 0.4 * y[:, None] ** 2)) ** -2


def exposure_gain(light: Tensor, water: Stacked) -> Tensor:
    """Automatic exposure and white balance, B x 3 x 1 x 1."""
    sample = light[..., ::4, ::4] * water.white_balance
    level = (luminance(sample) + sample.amax(1, keepdim=True)).mean((2, 3), keepdim=True) / 2
    return water.white_balance * water.exposure ** (water.gamma / GAMMA) / (level + 1e-8)


def develop(exposed: Tensor, water: Stacked) -> Tensor:
    """The colour matrix, which can push a weak channel to zero, and the tone curve."""
    saturated = torch.lerp(luminance(exposed), exposed, water.saturation * (1 - water.monochrome))
    values = (saturated.clamp(1e-6, 1).log() / water.gamma).exp()
    values = torch.lerp(values, values * values * (3 - 2 * values), water.contrast)
    return torch.lerp(values, blur(values), water.softness)


def record(values: Tensor, water: Stacked, generator: torch.Generator) -> Tensor:
    """Add noise, compress, and round to eight bits."""
    grain = torch.randn(values.shape, generator=generator, device=values.device)
    values = values + torch.lerp(grain, grain[:, :1], 0.5 + 0.5 * water.monochrome) * water.noise
    rows, compressed = water.having("compression")
    if rows:
        values[rows] = _compress(values[rows], compressed.compression)
    return (values.clamp(0, 1) * 255).round() / 255


def _compress(values: Tensor, step: Tensor) -> Tensor:
    """Quantise 8 x 8 blocks of luminance in the DCT, as JPEG does."""
    height, width = values.shape[-2:]
    grey = functional.pad(luminance(values), (0, -width % 8, 0, -height % 8), mode="replicate")
    blocks = grey.view(len(grey), -1, 8, grey.shape[3] // 8, 8).transpose(2, 3)
    basis, steps = _DCT.to(values), step[..., None] * _COARSENESS.to(values)
    terms = basis @ blocks @ basis.T
    error = basis.T @ ((terms / steps).round() * steps - terms) @ basis
    return values + error.transpose(2, 3).reshape(grey.shape)[..., :height, :width]
