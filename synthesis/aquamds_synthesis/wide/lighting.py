"""Caustics and vehicle lamps."""

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis import textures
from aquamds_synthesis.tensors import length, resize
from aquamds_synthesis.wide.conditions import Stacked

_BEAM_SAMPLES = 6


def turned(vectors: Tensor, poses: Tensor) -> Tensor:
    """From the optical frame to the world's axes."""
    return (poses[:, :3, :3] @ vectors.flatten(2)).view_as(vectors)


def caustics(points: Tensor, normals: Tensor, poses: Tensor, water: Stacked) -> Tensor:
    """A factor on daylight: a net of bright lines that falls from above, and fades with range."""
    world = turned(points, poses) + poses[:, :3, 3, None, None]
    grid = ((world[:, :2] + 0.2 * world[:, 2:]) / water.caustics_tile) % 1 * 2 - 1
    choices = [int(member.caustics_tile * 1e3) % len(textures.CAUSTICS) for member in water.members]
    tiles = torch.stack([torch.tensor(textures.tile(textures.CAUSTICS[n])) for n in choices])
    net = functional.grid_sample(
        tiles[:, None].to(grid), grid.permute(0, 2, 3, 1), align_corners=True
    )
    upward = turned(normals, poses)[:, 2:].clamp(min=0)
    fade = 1 + (points[:, 2:] / (1.5 * water.caustics_tile)) ** 2
    return (1 + water.caustics * net * upward / fade).clamp(min=0.2)


def _beams(points: Tensor, water: Stacked, normals: Tensor | None = None) -> Tensor:
    """Both lamps' light at the points, as a share of what reaches the typical range."""
    total = torch.zeros_like(points)
    for number, side in enumerate((1, -1)):
        away = points - water.lamp_position * points.new_tensor([side, 1, 1]).view(1, 3, 1, 1)
        distance = length(away)
        angle = torch.acos((away[:, 2:] / distance).clamp(-1, 1))
        light = torch.exp(-((angle / water.lamp_cone) ** 3)) * water.lamps[:, number, None]
        light = light / ((distance / water.typical_range) ** 2 + 0.1)
        if normals is not None:
            light = light * (0.25 - 0.75 * (normals * away).sum(1, keepdim=True) / distance).relu()
        total += light * torch.exp(water.attenuation * (0.5 * water.typical_range - distance))
    return total * water.lamp_colour


def lamps(points: Tensor, normals: Tensor, water: Stacked) -> tuple[Tensor, Tensor]:
    """The light on the surfaces, and the glow of the lit water in front of them."""
    coarse = points[..., 1::3, 1::3]
    distance = length(coarse)
    reach = torch.minimum(distance, 2.5 * water.typical_range)
    glow = torch.zeros_like(coarse)
    for step in range(_BEAM_SAMPLES):
        along = reach * (step + 0.5) / _BEAM_SAMPLES
        glow += _beams(coarse * along / distance, water) * torch.exp(-water.attenuation * along)
    glow *= reach / _BEAM_SAMPLES * water.backscatter * water.veil * 0.3
    return _beams(points, water, normals), resize(glow, points.shape)
