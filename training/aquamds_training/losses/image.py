"""Losses on colour and on marine snow."""

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import blur, resize
from aquamds_synthesis.wide.sensor import luminance
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import Terms, bands, chosen_rows, sized
from aquamds_training.losses.unpaired import blown_out, unpaired_terms
from aquamds_training.networks.prediction import Colour, Snow
from aquamds_training.recipe import Loss


def _liveliness(image: Tensor) -> Tensor:
    """How much detail and colour each region has."""
    chroma = image - luminance(image)
    amounts = [*bands(image), chroma - chroma.mean((2, 3), keepdim=True)]
    return torch.cat(
        [functional.adaptive_avg_pool2d(x.abs().mean(1, keepdim=True), (3, 4)) for x in amounts], 1
    )


def colour_terms(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    """Each kind of image has terms of its own, so only its rows are worked on."""
    for terms, has_target in ((_against_target, 1), (unpaired_terms, 0)):
        weight = batch.colour_weight * (batch.has_target == has_target)
        rows = chosen_rows(weight > 0)
        if not len(weight[rows]):
            continue
        # Every other pixel, not their mean: the gain must meet noise and detail as they are.
        some = Batch(*(x[..., ::2, ::2][rows] for x in batch))
        for name, value in terms(Colour(*(x[rows] for x in colour)), some, weights):
            yield name, value * weight[rows] * len(value) / len(weight)


def _against_target(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    enhanced, target = colour.apply(batch.image), batch.target
    error = enhanced - target
    detail, chroma = error - blur(error), error - luminance(error)
    yield "colour", weights.colour * (error.abs() + detail.abs() + chroma.abs()) / 2
    yield "highlights", weights.highlights / 2 * blown_out(enhanced, batch.image)
    # Where it is unsure, a network lowers that error by making the image dull.
    yield "dullness", weights.colour * (_liveliness(target) - _liveliness(enhanced)).relu()


def snow_terms(snow: Snow, batch: Batch) -> Terms:
    """The batch has a camera's resolution, which is finer than the finder's."""
    light, factor = batch.image - batch.target, batch.image.shape[3] // snow.logit.shape[3]
    added = functional.max_pool2d(light.amax(1, keepdim=True), factor)
    inside = (added > 0.02).float()
    # A bright particle matters more than its faint rim, and a false alarm the more it would clip.
    # Where there is nothing to clip, the ceiling may lie low, and catch specks too small to see.
    peaks = (batch.target - resize(sized(batch.target, snow.amount), light.shape)).relu()
    peaks = functional.max_pool2d(peaks.amax(1, keepdim=True), factor)
    cost = inside * (1 + 20 * added) + (1 - inside) * (0.03 + 25 * (peaks - 0.01).relu())
    yield "snow", 5 * functional.binary_cross_entropy_with_logits(snow.logit, inside, cost)
    missed = (snow.amount - sized(light, snow.amount)).abs()
    yield "snow_amount", 50 * missed * (sized(inside, snow.amount) + 0.05)
    # Removing haze multiplies whatever is left, and a rim shows most.
    # So does brightening a dark image, and a dark spot is uglier than the speck was.
    brightening = (0.4 / (batch.target.mean((1, 2, 3), keepdim=True) + 0.05)).sqrt()
    error = (snow.repaired(batch.image) - batch.target) * brightening
    edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    yield "snow_left", 400 * (error.abs() + 0.3 * (-error).relu() + edges)
