"""Puts clean scenes under water."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.draws import Rng
from aquamds_synthesis.spectra import GAMMA
from aquamds_synthesis.tensors import directions, length, normals_from_depth, resize
from aquamds_synthesis.wide import lighting, sensor, snow
from aquamds_synthesis.wide.conditions import Conditions, Stacked

_OPEN_WATER_RANGE = 1e3  # metres
_KNEE = 0.7  # the target's highlights roll off from here, and keep their hue


class Scenes(NamedTuple):
    clean: Tensor  # B x 3 x H x W, 0..1
    depth: Tensor  # B x 1 x H x W, metres; inf on open water
    rays: Tensor  # B x 2 x H x W
    poses: Tensor  # B x 4 x 4, from the optical frame to a world whose z is up


class Submerged(NamedTuple):
    image: Tensor
    target: Tensor  # the most that an enhancer can honestly make of it
    open_water: Tensor  # true where there is no surface, or a far one that leaves no trace


def submerge(scenes: Scenes, conditions: Sequence[Conditions], rng: Rng) -> Submerged:
    water = Stacked(conditions, scenes.clean.device)
    depth = scenes.depth.clamp(max=_OPEN_WATER_RANGE)
    looks = directions(scenes.rays)
    points = looks * depth
    ranges = length(points)

    def surfaces(rows: list[int]) -> tuple[Tensor, Tensor]:
        return points[rows], normals_from_depth(depth[rows].log(), scenes.rays[rows])

    albedo = (scenes.clean.clamp(min=1e-3).log() * GAMMA).exp()
    rows, sunlit = water.having("caustics")
    if rows:
        albedo[rows] *= lighting.caustics(*surfaces(rows), scenes.poses[rows], sunlit)
    upward = lighting.turned(looks, scenes.poses)[:, 2:] * depth / ranges
    veil = 1 - torch.exp((-water.backscatter * ranges).clamp(min=-20))
    veil *= water.daylight * water.veil * torch.exp(water.veil_slope * upward)
    light = water.daylight.expand_as(albedo).clone()
    rows, lit = water.having("lamps")
    if rows:
        beams, glow = lighting.lamps(*surfaces(rows), lit)
        light[rows] += beams
        veil[rows] += glow

    transmission = torch.exp((-water.attenuation * ranges).clamp(min=-20))
    clearest = transmission.amax(1, keepdim=True)
    direct = albedo * light * transmission
    halo = resize(functional.avg_pool2d(direct, 3, ceil_mode=True), direct.shape)
    direct = torch.lerp(direct, halo, water.forward_scatter * (1 - clearest) ** 2)
    shading = sensor.vignette(direct, water)
    at_lens = (direct + veil) * shading
    gain = sensor.exposure_gain(at_lens, water)
    image = sensor.develop(at_lens * gain, water)

    # How many levels a typical surface would stand out from the veil, in its best channel.
    signal = (0.15 * light * transmission * gain).amax(1, keepdim=True)
    floor = (veil * gain).amax(1, keepdim=True) + 2e-3
    visibility = 255 * ((floor + signal) ** (1 / GAMMA) - floor ** (1 / GAMMA))
    open_water = (visibility < 2.5) & (ranges > 2.5 * water.typical_range)
    target = _target(image, albedo, sensor.luminance(light) * shading, visibility, water)

    rows, snowy = water.having("snow")
    if rows:
        image[rows] += _snow(rng, snowy, ranges[rows])
    generator = torch.Generator(image.device).manual_seed(int(rng.integers(2**31)))
    return Submerged(sensor.record(image, water, generator), target, open_water)


def _target(
    image: Tensor, albedo: Tensor, light: Tensor, visibility: Tensor, water: Stacked
) -> Tensor:
    """The scene in white light where it can be seen, fading into muted water where it cannot.

    Aiming at the clean image everywhere would teach a network to paint open water with the mean
    colour of a seabed, and to amplify noise where nothing was recorded.
    """
    seen = (visibility / 32).clamp(max=1)
    seen = seen * (2 - seen)

    def mean(values: Tensor) -> Tensor:
        return (values * seen).mean((2, 3), keepdim=True) / (seen.mean((2, 3), keepdim=True) + 1e-6)

    clean = ((albedo * light.sqrt() + 1e-6).log() / GAMMA).exp()
    clean = torch.lerp(clean, sensor.luminance(clean), water.monochrome)
    grey = sensor.luminance(image)
    before = mean((grey + image.amax(1, keepdim=True)) / 2) + 1e-3
    after = torch.minimum((before * 0.42).sqrt(), before * 2)  # half way to a well-exposed image
    background = torch.lerp(grey, image, 0.65) * (after / before).sqrt()
    exposed = clean * after / (mean(sensor.luminance(clean)) + 1e-3)
    target = torch.lerp(background, exposed, seen).relu()
    peak, room = target.amax(1, keepdim=True).clamp(min=_KNEE), 1 - _KNEE
    return target * (_KNEE + room * torch.tanh((peak - _KNEE) / room)) / peak


def _snow(rng: Rng, water: Stacked, ranges: Tensor) -> Tensor:
    height, width = ranges.shape[-2:]
    pixel = max(width, height) / 512
    area = width * height / pixel**2 / 1e4
    particles = [
        snow.draw_particles(
            rng, int(rng.poisson(one.snow * area)), width, height, pixel, one.streaks
        )
        for one in water.members
    ]
    return snow.splat(particles, ranges / water.typical_range)
