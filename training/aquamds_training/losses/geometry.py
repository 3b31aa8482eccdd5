"""Our own loss on depth, normals, open water and confidence."""

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import dilate, length, normals_from_depth, normals_from_slopes
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import (
    IMAGE_AXES,
    Terms,
    gradient_matching,
    masked_mean,
    quantile,
    sized,
    true_normals,
    without_worst,
)
from aquamds_training.networks.prediction import Prediction
from aquamds_training.recipe import Loss

# A teacher knows a scene's shape better than its relief: on simulated frames ZoeDepth spans about
# 0.8 of the true log depth. Within these powers, relief is left for exact depth to teach.
_TEACHER_RELIEF = (1.0, 1.5)


def _nearest(log_depth: Tensor, like: Tensor) -> Tensor:
    """At the prediction's size. A pixel on an edge takes the nearer side, so that ropes remain."""
    mean = sized(log_depth, like)
    step = log_depth.shape[3] // like.shape[3]
    least = -functional.max_pool2d(-log_depth.nan_to_num(99, 99), step)
    return torch.where((mean - least > 0.1) & (least < 99), least, mean)


def _slender(log_depth: Tensor) -> Tensor:
    """1 on things a few pixels wide that stand in front of what is on both sides."""
    values = log_depth.nan_to_num(9, 9)
    without = -dilate(dilate(-dilate(dilate(values))))
    return (without - values > 0.15).float()


def _relief(predicted: Tensor, label: Tensor, known: Tensor) -> Tensor:
    """The power that gives a label the prediction's own range of depth, within the limits."""
    ours, theirs = (
        masked_mean((x - masked_mean(x, known)).abs(), known)
        for x in (predicted, label.nan_to_num(0, 0))
    )
    return (ours / (theirs + 1e-3)).clamp(*_TEACHER_RELIEF)


def geometry_terms(prediction: Prediction, batch: Batch, weights: Loss) -> Terms:
    predicted, water_logit, log_error = prediction[:3]
    assert predicted is not None and water_logit is not None and log_error is not None
    assert prediction.slopes is not None
    truth = _nearest(batch.depth.log(), predicted)
    water, rays = (sized(x, predicted) for x in (batch.water, batch.rays))
    known = truth.isfinite().float()
    if weights.free_relief:
        truth = truth * _relief(predicted.detach(), truth, known) ** (1 - batch.exact)
    emphasis = 1 + 2 * _slender(truth) * batch.exact
    residual = predicted - truth.nan_to_num(0, 0)
    residual = residual - quantile(residual, known, 0.5)  # depth is right up to one factor
    error = residual.abs()
    kept = without_worst(error, known, batch, weights.ignore_worst)
    yield "depth", masked_mean(error * emphasis, kept) * batch.depth_weight
    yield "gradient", weights.gradient * gradient_matching(residual, known) * batch.depth_weight
    middle = masked_mean(predicted, known)
    behind = (middle.detach() + 1.2 - predicted).relu() * (water == 1)
    yield "anchor", 0.01 * middle**2 + 0.1 * behind.mean(IMAGE_AXES, keepdim=True)

    normals, smooth = true_normals(truth, rays)
    trust = weights.normals * batch.depth_weight * (0.3 + 0.7 * batch.exact)
    chord = length(normals_from_slopes(prediction.slopes, rays) - normals)
    yield "normals", masked_mean(chord, smooth) * trust
    chord = length(normals_from_depth(predicted, rays) - normals)
    yield "depth_normals", masked_mean(chord, smooth) * trust / 2

    clear = (water * (1 - known * (water >= 0.5))).nan_to_num()  # a rope makes its pixel a surface
    surprise = functional.binary_cross_entropy_with_logits(water_logit, clear, reduction="none")
    yield "open_water", weights.open_water * surprise * water.isfinite() * emphasis
    # The likelihood of a Laplace distribution, whose width is then the expected error.
    yield (
        "confidence",
        0.08 * masked_mean((error.detach() + 0.01) * (-log_error).exp() + log_error, known),
    )
