"""What surfaces are made of, and how that looks at a point."""

from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis import textures
from aquamds_synthesis.draws import Rng, log_uniform, sometimes

# Typical linear albedos, and how far each kind's hue strays from them.
_PALETTE = {
    "sand": ((0.42, 0.385, 0.33), 0.06),
    "rock": ((0.22, 0.2, 0.16), 0.12),
    "weed": ((0.1, 0.115, 0.05), 0.25),
    "coral": ((0.28, 0.21, 0.14), 0.4),
    "metal": ((0.15, 0.125, 0.1), 0.2),
    "paint": ((0.3, 0.3, 0.3), 1.2),
    "white": ((0.65, 0.65, 0.65), 0.01),
}


class Material(NamedTuple):
    """Three layers of pattern, from coarse to fine. A table of materials holds arrays instead."""

    colour: Floats
    patch_colour: Floats  # weed, rust or crust growing on it
    cover: Floats  # where the patches start, in standard deviations; and their edges' sharpness
    pattern: Floats
    tile: Floats  # metres
    contrast: Floats
    bump: Floats
    silt: Floats  # how much of the seabed's colour lies on what faces up
    joints: Floats = np.array([1.0, 0, 0, 0])  # tiles: pitch, joints' share, darkness, chequered


def _colour(rng: Rng, kind: str) -> Floats:
    typical, std = _PALETTE[kind]
    brightness = rng.normal(0, 0.1 if kind == "white" else 0.4)
    hue = rng.normal(0, std / 2, 3) + rng.normal(0, std) * np.array([0.7, 0, -1])
    return np.minimum(typical * np.exp(hue + brightness), 0.9)


def draw_material(rng: Rng, kind: str, darkening: float = 1.0) -> Material:
    plain = 0.25 if kind in ("paint", "white") else 1.0
    sand = kind == "sand"
    middle = [*textures.CLOUDS, *textures.GRAIN, *(textures.RIPPLES if sand else textures.CELLS)]
    fine = [*textures.CLOUDS[:3], *textures.GRAIN]
    darkening = darkening if kind in ("rock", "metal", "weed") else 1.0
    return Material(
        _colour(rng, kind) * darkening,
        _colour(rng, rng.choice(["weed", "rock", "rock", "coral", "sand", "sand"])) * darkening,
        np.array([rng.uniform(-0.3, 2.5) / plain + sand * 0.5, log_uniform(rng, 0.5, 5)]),
        np.array([rng.choice(textures.CLOUDS), rng.choice(middle), rng.choice(fine)]),
        np.array([log_uniform(rng, *span) for span in ((4, 20), (1.2, 4), (0.4, 1.3))]),
        rng.uniform(0.03, (0.25, 0.36, 0.42)) * plain * (log_uniform(rng, 0.3, 1.2) if sand else 1),
        rng.uniform(0, (0.5, 0.7, 0.55)) * plain * (0.6 if sand else 1),
        np.array([sometimes(rng, 0.6, rng.uniform(0.2, 0.9)) * plain]),
    )


def _tiling(joints: Floats, u: Floats, v: Floats, footprint: Floats) -> Floats:
    """A factor on albedo: dark joints or squares, averaged over each pixel."""
    pitch, share, darkness, chequered = np.moveaxis(joints, -1, 0)
    share, width = np.where(chequered, 0.5, share), footprint / pitch

    def dark_up_to(x: Floats) -> Floats:
        return np.floor(x) * share + np.minimum(x - np.floor(x), share)

    across, down = ((dark_up_to(x / pitch + width) - dark_up_to(x / pitch)) / width for x in (u, v))
    return 1 - darkness * (across + down - (1 + chequered) * across * down).clip(0, 1)


def shade(
    materials: Material, index: Floats, points: Floats, normals: Floats, footprint: Floats
) -> tuple[Floats, Floats]:
    """Albedo and bumped normals, for h x w points whose materials are `index` into the table."""
    here = Material(*(np.take(column, index, axis=0) for column in materials))
    # Patterns are projected along the axis that the surface faces most.
    axis = np.abs(normals).argmax(-1)
    u = np.where(axis == 0, points[..., 1], points[..., 0])
    v = np.where(axis == 2, points[..., 1], points[..., 2])
    layers, brightness, slope_u, slope_v = [], np.zeros_like(u), np.zeros_like(u), np.zeros_like(u)
    for layer in range(3):
        tile = here.tile[..., layer]
        found = textures.look_up(here.pattern[..., layer], u / tile, v / tile, footprint / tile)
        layers.append(found[..., 0])
        brightness += found[..., 0] * here.contrast[..., layer]
        slope_u += found[..., 1] * here.bump[..., layer]
        slope_v += found[..., 2] * here.bump[..., layer]
    growth = layers[0] + 0.45 * layers[1] + 0.2 * layers[2]
    patch = np.clip((growth - here.cover[..., 0]) * here.cover[..., 1], 0, 1)[..., None]
    albedo = here.colour + (here.patch_colour - here.colour) * patch
    silt = np.clip((normals[..., 2] - 0.6) * 3 - 0.3 * growth, 0, 1)[..., None] * here.silt
    albedo += (materials.colour[0] - albedo) * silt
    if materials.joints[:, 2].any():
        albedo *= _tiling(here.joints, u, v, footprint)[..., None]
    bumped = normals - np.dstack(
        [
            slope_u * (axis != 0),
            np.where(axis == 0, slope_u, slope_v * (axis == 2)),
            slope_v * (axis != 2),
        ]
    )
    bumped /= np.sqrt(np.einsum("hwc,hwc->hw", bumped, bumped))[..., None] + 1e-6
    return albedo * np.exp(brightness)[..., None], bumped
