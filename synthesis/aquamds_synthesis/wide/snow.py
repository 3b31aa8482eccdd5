"""Marine snow: sharp specks, defocused discs and streaks."""

import numpy as np
import torch
from torch import Tensor

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng, log_uniform

_PATCH_RADII = (4, 10, 24, 64)  # particles are drawn in groups, each on the least patch that fits


def draw_particles(
    rng: Rng, count: int, width: int, height: int, pixel: float, streaks: float
) -> Floats:
    """Rows of x, y, two sigmas, angle, peak, flatness, and range as a share of the typical.

    Sizes are drawn for an image 512 pixels wide; `pixel` scales them.
    """
    sigma = log_uniform(rng, 0.4, 1.4) * np.exp(rng.normal(0, 0.4, count))
    peak = rng.uniform(0.1, 0.5, count) * rng.uniform(0.7, 1.2)
    flatness = np.exp(rng.uniform(0, 2.2, count) * rng.random())
    distance = rng.random(count) ** (1 / 3) * 1.2
    defocused = rng.random(count) < 0.03
    sigma[defocused] = rng.uniform(1.5, 3.2, defocused.sum())
    peak[defocused] *= 0.5
    flatness[defocused] = 8
    distance[defocused] *= 0.1
    stretch = rng.uniform(1, 1.8, count) + streaks * rng.random(count)
    angle = rng.uniform(0, np.pi) + rng.normal(0, 0.15 if streaks else 3, count)
    x, y = rng.uniform(0, (width, height), (count, 2)).T
    sigmas = np.minimum(sigma * stretch**0.7, 7) * pixel, sigma / stretch**0.3 * pixel
    return np.column_stack([x, y, *sigmas, angle, peak, flatness, distance]).astype(np.float32)


def splat(particles: list[Floats], ranges: Tensor) -> Tensor:
    """The light that each image's particles add, B x 1 x H x W.

    `ranges` are the surfaces' ranges as shares of the typical: nearer ones hide a particle.
    """
    height, width = ranges.shape[-2:]
    owners = np.repeat(np.arange(len(particles)), [len(rows) for rows in particles])
    table = np.concatenate(particles)
    groups = np.searchsorted(_PATCH_RADII[:-1], 3.4 * table[:, 2] + 0.5)
    layer = torch.zeros(ranges.numel(), device=ranges.device)
    for group in np.unique(groups):
        columns = torch.from_numpy(table[groups == group]).to(ranges.device).T[..., None, None]
        x, y, long, short, angle, peak, flatness, distance = columns
        owner = torch.from_numpy(owners[groups == group]).to(ranges.device)[:, None, None]
        steps = torch.arange(-_PATCH_RADII[group], _PATCH_RADII[group] + 1, device=ranges.device)
        u, v = x.long() + steps, y.long() + steps[:, None]
        # A pixel's own area widens a small particle, and dims it to match.
        wide_long, wide_short = (long**2 + 0.08).sqrt(), (short**2 + 0.08).sqrt()
        along = ((u - x) * angle.cos() + (v - y) * angle.sin()) / wide_long
        across = ((v - y) * angle.cos() - (u - x) * angle.sin()) / wide_short
        light = (flatness * torch.exp(-0.5 * (along**2 + across**2)) - 0.02).clamp(0, 1)
        light *= peak * long * short / (wide_long * wide_short)
        index = (owner * height + v.clamp(0, height - 1)) * width + u.clamp(0, width - 1)
        seen = (
            (u >= 0) & (u < width) & (v >= 0) & (v < height) & (ranges.flatten()[index] > distance)
        )
        layer.index_add_(0, index.flatten(), (light * seen).flatten())
    return layer.view_as(ranges)
