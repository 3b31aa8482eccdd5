"""Losses on the colour of real photos, which have no clean image to compare with.

Levels are shares of white. Each term stops one way of satisfying the others.
"""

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

_HAZE_DETAIL, _CLEAR_DETAIL = 0.002, 0.007  # the local contrast of bare haze, and of a surface
# A region's red and blue, over its green. Each pair is for a clear surface, then a hazy one.
_LEAST_RED, _MOST_BLUE = (1.07, 0.75), (0.89, 1.13)
_MOST_RED, _LEAST_BLUE = 1.14, 0.75
_REDNESS_KEPT = 0.7  # no water makes a thing red, so that is its own colour
_WATER_SATURATION = 0.95  # what open water keeps of its colour
_GOOD_CONTRAST = 0.17  # the luminance's standard deviation in a clear photo
_MOST_CONTRAST_GAIN = (1.75, 1.15)  # clear, hazy: what has no texture would gain only noise
_HUE_GAIN = 1.2  # on colour differences between neighbours; more paints blotches on sand
_GOOD_EXPOSURE, _EXPOSURE_GAINS = 0.45, (0.85, 2.0)  # a photo goes half way to the first
_MOST_BRIGHTENING = 2.4  # of any one pixel
# Red that was never recorded: over the other channels, and as a gain on what red there was.
_WARMTH, _WARMTH_GAIN, _RED_GAIN = (1.2, 0.9), (1.45, 1.15), (1.6, 1.0)  # clear, hazy
_HIGHLIGHT = 0.93  # leaves room for highlights that are finer than the training images' pixels


def unpaired_terms(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    image, enhanced = batch.image, colour.apply(batch.image)
    clarity = clarity_of(image)
    yield "cast", weights.cast * _cast(batch, enhanced, clarity)
    yield "contrast", weights.contrast * _contrast_lost(image, enhanced, clarity)
    # The easiest way to have no cast is to have no colour.
    yield "saturation", weights.contrast * (_HUE_GAIN * _hues(image) - _hues(enhanced)).relu()
    yield "invented_red", weights.contrast / 2 * _invented_red(image, enhanced, clarity)
    # Every term above also shrinks with the image's brightness, so that must be held.
    yield "exposure", weights.contrast / 2 * _underexposure(image, enhanced)
    yield "highlights", weights.highlights * blown_out(enhanced, image)
    yield "halos", weights.halos * _painted_edges(colour, image)


def clarity_of(image: Tensor) -> Tensor:
    """From 0 where a 128-pixel-wide image shows only haze, to 1 where it shows texture."""
    grey = blur(luminance(image))
    detail = functional.avg_pool2d((grey - blur(blur(grey))).abs(), 8, ceil_mode=True)
    detail = blur(detail) / (_mean(grey) + 0.1).sqrt()
    clarity = (detail - _HAZE_DETAIL) / (_CLEAR_DETAIL - _HAZE_DETAIL)
    return resize(clarity.clamp(0, 1), image.shape)


def blown_out(enhanced: Tensor, image: Tensor) -> Tensor:
    """Only what was nearly white may come out so, in any channel."""
    limit = _HIGHLIGHT + (1 - _HIGHLIGHT) * image.amax(1, keepdim=True) ** 4
    return _rms((enhanced.amax(1, keepdim=True) - limit).relu())


def _mean(values: Tensor) -> Tensor:
    return values.mean(IMAGE_AXES, keepdim=True)


def _rms(values: Tensor) -> Tensor:
    """Unlike a mean, this notices a fault in a small part of the image."""
    return (_mean(values.square()) + 1e-6).sqrt()


def _regions(values: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(values, (3, 3))


def _by(clarity: Tensor, limits: tuple[float, float]) -> Tensor:
    clear, hazy = limits
    return hazy + (clear - hazy) * clarity


def _cast(batch: Batch, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Grey world by region: near surfaces are slightly warm, unless they were redder already.

    Those that barely show may stay cool, and open water keeps its hue.
    """
    image, open_water = batch.image, batch.water == 1
    nearness = NOMINAL_DEPTH / batch.depth.nan_to_num(NOMINAL_DEPTH, torch.inf)
    surface = nearness.clamp(max=1) ** 2 * ~open_water
    weight = _regions(surface)
    means = _regions(torch.cat([enhanced, image[:, :2], clarity], 1) * surface)
    red, green, blue, red_before, green_before, clear = (means / (weight + 1e-3)).split(1, 1)
    redness = (red_before - _MOST_RED * green_before).relu()
    too_cold = (_by(clear, _LEAST_RED) * green + _REDNESS_KEPT * redness - red).relu()
    too_cold = too_cold + (blue - _by(clear, _MOST_BLUE) * green - redness / 2).relu()
    too_warm = (red - _MOST_RED * green - 2 * redness).relu()
    too_yellow = (_LEAST_BLUE * green - blue).relu()
    cast = masked_mean(too_cold + 2 * too_warm + too_yellow, weight)
    drift = enhanced - luminance(enhanced) - _WATER_SATURATION * (image - luminance(image))
    return cast + 5 * _mean(drift.abs() * open_water)


def _contrast_lost(image: Tensor, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Detail must stay, and grow in a flat image. Brightness must not come from added haze."""
    grey, result = luminance(image), luminance(enhanced)
    flatness = (_GOOD_CONTRAST / (grey.std(IMAGE_AXES, keepdim=True) + 1e-3)).clamp(min=1)
    clear, hazy = (flatness.clamp(max=most) for most in _MOST_CONTRAST_GAIN)
    wanted = torch.lerp(hazy, clear, clarity)
    lost = _mean((result - _MOST_BRIGHTENING * grey - 0.02).relu()) / 3
    for before, after in zip(bands(image), bands(enhanced), strict=True):
        lost = lost + _mean((sized(wanted, before) * before.abs() - after * before.sign()).relu())
    black_before, black = (
        -functional.adaptive_max_pool2d(-functional.avg_pool2d(x, 4), (2, 2))
        for x in (grey, result)
    )
    return lost + _mean((black - black_before - 0.01).relu()) / 6


def _underexposure(image: Tensor, enhanced: Tensor) -> Tensor:
    was, now = _regions(luminance(image)), _regions(luminance(enhanced))
    # By each region too, so that the dark round a lamp's beam gains more than the beam.
    level = (_mean(was) * was).sqrt() + 1e-3
    return (was * (0.95 * (_GOOD_EXPOSURE / level).sqrt()).clamp(*_EXPOSURE_GAINS) - now).relu()


def _invented_red(image: Tensor, enhanced: Tensor, clarity: Tensor) -> Tensor:
    """Red that was never recorded may bring texture to a warm grey, and haze to a cool one."""
    red, green, blue = enhanced.split(1, 1)
    others = torch.lerp(torch.minimum(green, blue), green, clarity).detach().relu()
    recorded = image[:, :1] / (image[:, 1:].amax(1, keepdim=True) + 0.02)
    warmth = torch.maximum(_by(clarity, _WARMTH), _by(clarity, _WARMTH_GAIN) * recorded)
    allowed = torch.maximum(warmth * others + 0.01, _by(clarity, _RED_GAIN) * image[:, :1])
    return _rms((red - allowed).relu())


def _hues(image: Tensor) -> Tensor:
    """How much each region's colours differ from their surroundings', whatever the cast."""
    small = functional.avg_pool2d(image, 4)
    around = resize(blur(functional.avg_pool2d(small, 4, ceil_mode=True)), small.shape) + 0.02
    own = small - around * luminance(small) / luminance(around)
    return functional.adaptive_avg_pool2d(own.abs().mean(1, keepdim=True), (3, 4))


def _painted_edges(colour: Colour, image: Tensor) -> Tensor:
    """An edge in the maps is an edge that the image did not have: a halo."""
    small = mixed(colour.mix, sized(image, colour.gain))
    down, across = (
        colour.gain.diff(dim=axis) * small.narrow(axis, 1, small.shape[axis] - 1)
        + colour.offset.diff(dim=axis)
        for axis in (2, 3)
    )
    return torch.hypot(_rms(down), _rms(across))
