"""Losses on the colour of real photos, which have no clean image to compare with."""

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.rgbd import NOMINAL_DEPTH
from aquamds_synthesis.tensors import blur, resize
from aquamds_synthesis.wide.sensor import luminance
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import IMAGE_AXES, Terms, bands, masked_mean, sized
from aquamds_training.networks.prediction import Colour, mixed
from aquamds_training.recipe import Loss


def unpaired_terms(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    image, enhanced = batch.image, colour.apply(batch.image)
    clarity = clarity_of(image)
    yield "cast", weights.cast * _cast(batch, enhanced, clarity)
    yield "contrast", weights.contrast * _contrast_lost(image, enhanced, clarity)
    # The easiest way to have no cast is to have no colour.
    yield "drained", weights.contrast * (1.15 * _hues(image) - _hues(enhanced)).relu()
    yield "invented_red", weights.contrast / 2 * _invented_red(image, enhanced, clarity)
    # Every term above also shrinks with the image's brightness, so that must be held.
    was, now = _regions(luminance(image)), _regions(luminance(enhanced))
    level = was.mean(IMAGE_AXES, keepdim=True) + 1e-3
    wanted = was * (0.45 / level).sqrt().clamp(0.95, 1.5)
    yield "darkened", weights.contrast / 3 * (0.95 * wanted - now).relu()
    yield "clipped", weights.contrast * _clipped(image, enhanced)
    yield "halos", weights.halos * _painted_edges(colour, image)


def clarity_of(image: Tensor) -> Tensor:
    """From 0 where a 128-pixel-wide image shows only haze, to 1 where it shows texture."""
    grey = blur(luminance(image))
    detail = functional.avg_pool2d((grey - blur(blur(grey))).abs(), 8, ceil_mode=True)
    detail = blur(detail) / (grey.mean(IMAGE_AXES, keepdim=True) + 0.1).sqrt()
    return resize(((detail - 0.002) / 0.005).clamp(0, 1), image.shape)


def _regions(values: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(values, (3, 3))


def _cast(batch: Batch, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Over a whole region, near surfaces are slightly warm, unless they were redder already.

    Those that barely show may stay cool, and open water keeps its hue.
    """
    image, water = batch.image, batch.water
    surface = (NOMINAL_DEPTH / batch.depth.nan_to_num(NOMINAL_DEPTH, torch.inf)).clamp(
        max=1
    ) ** 2 * (water != 1)
    weight = _regions(surface)
    means = _regions(torch.cat([enhanced, image[:, :2], 1 - clarity], 1) * surface)
    red, green, blue, red_before, green_before, faint = (means / (weight + 1e-3)).split(1, 1)
    too_cold = ((1.05 - 0.3 * faint) * green - red).relu()
    too_cold = too_cold + (blue - (0.93 + 0.2 * faint) * green).relu()
    too_warm = (red - 1.14 * green - 2 * (red_before - green_before).relu()).relu()
    cast = masked_mean(too_cold + 2 * too_warm + (0.75 * green - blue).relu(), weight)
    muted = torch.lerp(luminance(image), image, 0.75)
    drift = (enhanced - luminance(enhanced) - muted + luminance(muted)).abs() * (water == 1)
    return cast + 5 * drift.mean(IMAGE_AXES, keepdim=True)


def _contrast_lost(image: Tensor, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Detail must stay, and grow in a flat image. Brightness must not come from added haze."""
    grey, result = luminance(image), luminance(enhanced)
    flatness = (0.17 / (grey.std(IMAGE_AXES, keepdim=True) + 1e-3)).clamp(1, 1.75)
    # What has no texture would gain only noise.
    wanted = torch.lerp(flatness.clamp(max=1.15), flatness, clarity)
    lost = (result - 1.7 * grey - 0.02).relu().mean(IMAGE_AXES, keepdim=True) / 3
    for before, after in zip(bands(image), bands(enhanced), strict=True):
        missing = sized(wanted, before) * before.abs() - after * before.sign()
        lost = lost + missing.relu().mean(IMAGE_AXES, keepdim=True)
    black_before, black = (
        -functional.adaptive_max_pool2d(-functional.avg_pool2d(x, 4), (2, 2))
        for x in (grey, result)
    )
    return lost + (black - black_before - 0.01).relu().mean(IMAGE_AXES, keepdim=True) / 6


def _clipped(image: Tensor, enhanced: Tensor) -> Tensor:
    """Contrast must not come from crushing shadows or burning out highlights."""
    grey, result = luminance(image), luminance(enhanced)
    crushed = (grey.clamp(max=0.07) - result).relu()
    return 2 * crushed + (result - grey.clamp(min=0.93)).relu()


def _invented_red(image: Tensor, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Red that was never recorded may bring texture to a warm grey, and haze to a cool one."""
    red, green, blue = enhanced.split(1, 1)
    others = torch.lerp(torch.minimum(green, blue), green, clarity).detach().relu()
    recorded = image[:, :1] / (image[:, 1:].amax(1, keepdim=True) + 0.02)
    warmth = torch.maximum(0.9 + 0.3 * clarity, (1.15 + 0.3 * clarity) * recorded)
    allowed = torch.maximum(warmth * others + 0.01, (1 + 0.6 * clarity) * image[:, :1])
    return ((red - allowed).relu().square().mean(IMAGE_AXES, keepdim=True) + 1e-6) ** 0.5


def _hues(image: Tensor) -> Tensor:
    """How much each region's colours differ from their surroundings', whatever the cast."""
    small = functional.avg_pool2d(image, 4)
    around = resize(blur(functional.avg_pool2d(small, 4, ceil_mode=True)), small.shape) + 0.02
    own = small - around * luminance(small) / luminance(around)
    return functional.adaptive_avg_pool2d(own.abs().mean(1, keepdim=True), (3, 4))


def _painted_edges(colour: Colour, image: Tensor) -> Tensor:
    """An edge in the maps is an edge that the image did not have: a halo."""
    small = mixed(colour.mix, sized(image, colour.gain))
    painted = sum(
        (
            colour.gain.diff(dim=axis) * small.narrow(axis, 1, small.shape[axis] - 1)
            + colour.offset.diff(dim=axis)
        )
        .square()
        .mean(IMAGE_AXES, keepdim=True)
        for axis in (2, 3)
    )
    return (painted + 1e-6) ** 0.5
