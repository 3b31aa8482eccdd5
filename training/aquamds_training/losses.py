"""Losses, chosen by what a network predicts. Each is averaged per picture, then over the batch."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import blur, length, normals_from_depth
from aquamds_synthesis.wide.sensor import luminance
from aquamds_training.data.batches import Batch
from aquamds_training.networks.prediction import Colour, Prediction, Snow
from aquamds_training.recipe import Loss

Terms = Iterator[tuple[str, Tensor]]
_PICTURE = (1, 2, 3)


def losses(prediction: Prediction, batch: Batch, weights: Loss) -> dict[str, Tensor]:
    terms: dict[str, Tensor] = {}
    if prediction.log_depth is not None:
        terms.update(_geometry(prediction, batch, weights))
    if prediction.disparities:
        terms.update(_paper(prediction, batch, weights))
    if prediction.colour is not None:
        terms.update(_colour(prediction.colour, batch, weights))
    if prediction.snow is not None:
        terms.update(_snow(prediction.snow, batch))
    if prediction.enhanced is not None:
        terms["charbonnier"] = ((prediction.enhanced - batch.target) ** 2 + 1e-6).sqrt()
    return {name: value.mean() for name, value in terms.items()}


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(_PICTURE, keepdim=True) / (mask.sum(_PICTURE, keepdim=True) + 1e-3)


def _quantile(values: Tensor, mask: Tensor, share: float) -> Tensor:
    """Of each picture, from a ninth of its pixels."""
    sample = values.detach().masked_fill(mask == 0, torch.nan)[..., ::3, ::3].flatten(1)
    return sample.nanquantile(share, 1).nan_to_num().view(-1, 1, 1, 1)


def _without_worst(error: Tensor, known: Tensor, batch: Batch, share: float) -> Tensor:
    """A teacher is most often wrong where the student disagrees with it most."""
    if not share:
        return known
    return known * ((error <= _quantile(error, known, 1 - share)) | (batch.exact > 0))


def _sized(values: Tensor, like: Tensor) -> Tensor:
    return functional.avg_pool2d(values, values.shape[3] // like.shape[3])


def gradient_matching(residual: Tensor, known: Tensor, scales: int = 4) -> Tensor:
    """AquaMDS equation 10, with each scale averaged over its own pixels."""
    total = torch.zeros_like(residual[:, :1, :1, :1])
    for _ in range(scales):
        across, down = known[..., 1:] * known[..., :-1], known[..., 1:, :] * known[..., :-1, :]
        total = total + masked_mean(residual.diff(dim=3).abs(), across)
        total = total + masked_mean(residual.diff(dim=2).abs(), down)
        residual, known = residual[..., ::2, ::2], known[..., ::2, ::2]
    return total


def _true_normals(log_depth: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """Normals of a depth map that may hold NaN and inf, and where they are clear of any edge."""
    values = log_depth.nan_to_num(99, 99)
    step = functional.max_pool2d(values, 3, 1, 1) + functional.max_pool2d(-values, 3, 1, 1)
    return normals_from_depth(values, rays), ((step < 0.25) & (values < 99)).float()


def _geometry(prediction: Prediction, batch: Batch, weights: Loss) -> Terms:
    predicted, water_logit, log_error = prediction[:3]
    assert predicted is not None and water_logit is not None and log_error is not None
    truth, water, rays = (
        _sized(x, predicted) for x in (batch.depth.log(), batch.water, batch.rays)
    )
    known = truth.isfinite().float()
    residual = predicted - truth.nan_to_num(0, 0)
    residual = residual - _quantile(residual, known, 0.5)  # depth is right up to one factor
    error = residual.abs()
    kept = _without_worst(error, known, batch, weights.ignore_worst)
    yield "depth", masked_mean(error, kept) * batch.depth_weight
    yield "gradient", weights.gradient * gradient_matching(residual, known) * batch.depth_weight
    middle = masked_mean(predicted, known)
    behind = (middle.detach() + 1.2 - predicted).relu() * (water == 1)
    yield "anchor", 0.01 * middle**2 + 0.1 * behind.mean(_PICTURE, keepdim=True)

    normals, smooth = _true_normals(truth, rays)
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


def aligned(predicted: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """The prediction after the least-squares scale and shift."""
    centred = predicted - masked_mean(predicted, known)
    scale = masked_mean(centred * truth, known) / (masked_mean(centred**2, known) + 1e-8)
    # A negative scale would accept a map that has near and far swapped.
    return scale.abs() * centred + masked_mean(truth, known)


def _paper(prediction: Prediction, batch: Batch, weights: Loss) -> Terms:
    """AquaMDS equations 9 to 11 at every output scale; for normals, the angle in place of 9."""
    for scale, (disparity, normals) in enumerate(
        zip(prediction.disparities, prediction.normals, strict=True)
    ):
        share = batch.depth_weight / len(prediction.disparities)
        truth = _sized(1 / batch.depth, disparity)
        known = truth.isfinite().float()
        truth = truth.nan_to_num()
        truth = truth / (masked_mean(truth, known) + 1e-3)
        residual = aligned(disparity, truth, known) - truth
        kept = _without_worst(residual.abs(), known, batch, weights.ignore_worst)
        matching = weights.gradient * gradient_matching(residual, kept)
        yield f"ssi/{scale}", (masked_mean(residual.abs(), kept) / 2 + matching) * share

        derived, smooth = _true_normals(
            _sized(batch.depth.log(), normals), _sized(batch.rays, normals)
        )
        given = _sized(batch.normals, normals)
        wanted = torch.where(length(given) > 0.5, given / length(given), derived)
        angle = (normals * wanted).sum(1, keepdim=True).clamp(-0.9999, 0.9999).acos()
        kept = _without_worst(angle, smooth, batch, weights.ignore_worst)
        matching = weights.gradient * gradient_matching(normals - wanted, kept) / 3
        yield f"normals/{scale}", weights.normals * (masked_mean(angle, kept) + matching) * share


def _colour(colour: Colour, batch: Batch, weights: Loss) -> Terms:
    # Every other pixel, not their mean: the gain must meet the noise and the detail as they are.
    image, target, depth, water = (
        x[..., ::2, ::2] for x in (batch.image, batch.target, batch.depth, batch.water)
    )
    enhanced = colour.apply(image)
    error = enhanced - target
    detail, chroma = error - blur(error), error - luminance(error)
    yield (
        "colour",
        weights.colour * (error.abs() + detail.abs() + chroma.abs()) * batch.has_target / 2,
    )

    # A real photo has no target, but two things are known of it. Over a whole region, near surfaces
    # are grey to slightly warm, unless they were redder already; and open water never turns red.
    surface = (2.5 / depth.nan_to_num(2.5, torch.inf)).clamp(max=1) ** 2 * (water != 1)
    weight = functional.adaptive_avg_pool2d(surface, (3, 3))
    regions = functional.adaptive_avg_pool2d(torch.cat([enhanced, image], 1) * surface, (3, 3))
    red, green, blue, red_before, green_before, _ = (regions / (weight + 1e-3)).split(1, 1)
    too_cold = (green - red).relu() + (blue - green).relu()
    too_warm = (red - 1.1 * green - 2 * (red_before - green_before).relu()).relu()
    cast = masked_mean(too_cold + 2 * too_warm + (0.75 * green - blue).relu(), weight)
    muted = torch.lerp(luminance(image), image, 0.65)
    drift = (enhanced - luminance(enhanced) - muted + luminance(muted)).abs() * (water == 1)
    yield (
        "cast",
        weights.cast * (cast + 3 * drift.mean(_PICTURE, keepdim=True)) * (1 - batch.has_target),
    )


def _snow(snow: Snow, batch: Batch) -> Terms:
    added = (batch.image - batch.target).amax(1, keepdim=True)
    inside = (added > 0.025).float()
    # A bright particle matters more than its faint rim, and a false alarm the more it would clip.
    peaks = (batch.target - blur(blur(batch.target))).amax(1, keepdim=True).relu()
    cost = 1 + inside * 25 * added + (1 - inside) * 20 * peaks
    yield "snow", 10 * functional.binary_cross_entropy_with_logits(snow.logit, inside, cost)
    yield "snow_amount", 100 * (snow.amount - added).abs() * inside
