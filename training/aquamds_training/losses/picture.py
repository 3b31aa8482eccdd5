"""Losses on colour and on marine snow."""

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import blur, resize
from aquamds_synthesis.wide.sensor import luminance
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import PICTURE, Terms, masked_mean, sized
from aquamds_training.networks.prediction import Colour, Snow, mixed
from aquamds_training.recipe import Loss


def _bands(image: Tensor) -> list[Tensor]:
    """Fine and coarse detail of the luminance."""
    fine = luminance(image)
    coarse = functional.avg_pool2d(fine, 4)
    return [fine - blur(fine), coarse - blur(blur(coarse))]


def _liveliness(image: Tensor) -> Tensor:
    """How much detail and colour each region has."""
    chroma = image - luminance(image)
    amounts = [*_bands(image), chroma - chroma.mean((2, 3), keepdim=True)]
    return torch.cat(
        [functional.adaptive_avg_pool2d(x.abs().mean(1, keepdim=True), (3, 4)) for x in amounts], 1
    )


def _hues(image: Tensor) -> Tensor:
    """How much each region's colours differ from their surroundings', whatever the cast."""
    small = functional.avg_pool2d(image, 4)
    around = resize(blur(functional.avg_pool2d(small, 4, ceil_mode=True)), small.shape) + 0.02
    own = small - around * luminance(small) / luminance(around)
    return functional.adaptive_avg_pool2d(own.abs().mean(1, keepdim=True), (3, 4))


def colour_terms(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    """Each kind of picture has terms of its own, so only its rows are worked on."""
    for terms, has_target in ((_against_target, 1), (_without_target, 0)):
        rows = ((batch.has_target == has_target) & (batch.colour_weight > 0)).flatten()
        if not rows.any():
            continue
        # Every other pixel, not their mean: the gain must meet noise and detail as they are.
        some = Batch(*(x[..., ::2, ::2][rows] for x in batch))
        for name, value in terms(Colour(*(x[rows] for x in colour)), some, weights):
            yield name, value * some.colour_weight * rows.float().mean()


def _against_target(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    enhanced, target = colour.apply(batch.image), batch.target
    error = enhanced - target
    detail, chroma = error - blur(error), error - luminance(error)
    yield "colour", weights.colour * (error.abs() + detail.abs() + chroma.abs()) / 2
    # Where it is unsure, a network lowers that error by making the picture dull.
    yield "dullness", weights.colour * (_liveliness(target) - _liveliness(enhanced)).relu()


def _without_target(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    image, enhanced = batch.image, colour.apply(batch.image)
    yield "cast", weights.cast * _cast(image, enhanced, batch.depth, batch.water)
    lost = sum(
        (1.15 * before.abs() - after * before.sign()).relu().mean(PICTURE, keepdim=True)
        for before, after in zip(_bands(image), _bands(enhanced), strict=True)
    )
    greyed = (
        (luminance(enhanced) - 1.7 * luminance(image) - 0.02).relu().mean(PICTURE, keepdim=True)
    )
    yield "contrast", weights.contrast * (lost + greyed / 3)
    # The easiest way to have no cast is to have no colour.
    yield "drained", weights.contrast * (1.15 * _hues(image) - _hues(enhanced)).relu()
    # Red that the camera never recorded may bring a pixel to a warm grey, and no further.
    allowed = torch.maximum(1.2 * enhanced[:, 1:2].detach().relu() + 0.01, 1.6 * image[:, :1])
    invented = (enhanced[:, :1] - allowed).relu().square().mean(PICTURE, keepdim=True)
    yield "invented_red", weights.contrast / 2 * (invented + 1e-6) ** 0.5
    # Every term above also shrinks with the picture's brightness, so that must be held.
    was, now = (functional.adaptive_avg_pool2d(luminance(x), (3, 3)) for x in (image, enhanced))
    level = was.mean(PICTURE, keepdim=True) + 1e-3
    wanted = was * (0.45 / level).sqrt().clamp(0.95, 1.5)
    yield "darkened", weights.contrast / 3 * (0.95 * wanted - now).relu()
    # An edge in the maps is an edge that the picture did not have: a halo.
    small = mixed(colour.mix, sized(batch.image, colour.gain))
    painted = sum(
        (
            colour.gain.diff(dim=axis) * small.narrow(axis, 1, small.shape[axis] - 1)
            + colour.offset.diff(dim=axis)
        )
        .square()
        .mean(PICTURE, keepdim=True)
        for axis in (2, 3)
    )
    yield "halos", weights.halos * (painted + 1e-6) ** 0.5


def _cast(image: Tensor, enhanced: Tensor, depth: Tensor, water: Tensor) -> Tensor:
    """A real photo has no target, but two things are known of it.

    Over a whole region, near surfaces are slightly warm, unless they were redder already.
    And open water keeps its hue.
    """
    surface = (2.5 / depth.nan_to_num(2.5, torch.inf)).clamp(max=1) ** 2 * (water != 1)
    weight = functional.adaptive_avg_pool2d(surface, (3, 3))
    regions = functional.adaptive_avg_pool2d(torch.cat([enhanced, image], 1) * surface, (3, 3))
    red, green, blue, red_before, green_before, _ = (regions / (weight + 1e-3)).split(1, 1)
    too_cold = (1.05 * green - red).relu() + (blue - 0.93 * green).relu()
    too_warm = (red - 1.14 * green - 2 * (red_before - green_before).relu()).relu()
    cast = masked_mean(too_cold + 2 * too_warm + (0.75 * green - blue).relu(), weight)
    muted = torch.lerp(luminance(image), image, 0.75)
    drift = (enhanced - luminance(enhanced) - muted + luminance(muted)).abs() * (water == 1)
    return cast + 5 * drift.mean(PICTURE, keepdim=True)


def snow_terms(snow: Snow, batch: Batch) -> Terms:
    added = (batch.image - batch.target).amax(1, keepdim=True)
    inside = (added > 0.015).float()
    # A bright particle matters more than its faint rim, and a false alarm the more it would clip.
    peaks = (batch.target - blur(blur(batch.target))).amax(1, keepdim=True).relu()
    cost = 1 + inside * 25 * added + (1 - inside) * 20 * peaks
    yield "snow", 10 * functional.binary_cross_entropy_with_logits(snow.logit, inside, cost)
    light, within = (functional.avg_pool2d(x, 2) for x in (batch.image - batch.target, inside))
    yield "snow_amount", 50 * (snow.amount - light).abs() * within
    # Removing haze multiplies whatever is left, and a rim shows most.
    error = snow.repaired(batch.image) - batch.target
    edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    yield "snow_left", 300 * (error.abs() + edges)
