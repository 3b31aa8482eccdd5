"""Our own loss on depth, normals, open water and confidence."""

from torch.nn import functional

from aquamds_synthesis.tensors import length, normals_from_depth
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import (
    PICTURE,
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


def geometry_terms(prediction: Prediction, batch: Batch, weights: Loss) -> Terms:
    predicted, water_logit, log_error = prediction[:3]
    assert predicted is not None and water_logit is not None and log_error is not None
    truth, water, rays = (sized(x, predicted) for x in (batch.depth.log(), batch.water, batch.rays))
    known = truth.isfinite().float()
    residual = predicted - truth.nan_to_num(0, 0)
    residual = residual - quantile(residual, known, 0.5)  # depth is right up to one factor
    error = residual.abs()
    kept = without_worst(error, known, batch, weights.ignore_worst)
    yield "depth", masked_mean(error, kept) * batch.depth_weight
    yield "gradient", weights.gradient * gradient_matching(residual, known) * batch.depth_weight
    middle = masked_mean(predicted, known)
    behind = (middle.detach() + 1.2 - predicted).relu() * (water == 1)
    yield "anchor", 0.01 * middle**2 + 0.1 * behind.mean(PICTURE, keepdim=True)

    normals, smooth = true_normals(truth, rays)
    chord = length(normals_from_depth(predicted, rays) - normals)
    trust = batch.depth_weight * (0.3 + 0.7 * batch.exact)
    yield "normals", weights.normals * masked_mean(chord, smooth) * trust

    surprise = functional.binary_cross_entropy_with_logits(
        water_logit, water.nan_to_num(), reduction="none"
    )
    yield "open_water", weights.open_water * surprise * water.isfinite()
    # The likelihood of a Laplace distribution, whose width is then the expected error.
    yield (
        "confidence",
        0.05 * masked_mean((error.detach() + 0.01) * (-log_error).exp() + log_error, known),
    )
