"""The AquaMDS student's loss."""

import torch
from torch import Tensor

from aquamds_synthesis.tensors import length
from aquamds_training.data.batches import Batch
from aquamds_training.losses.parts import (
    Terms,
    gradient_matching,
    masked_mean,
    sized,
    true_normals,
    without_worst,
)
from aquamds_training.networks.prediction import Prediction
from aquamds_training.recipe import Loss


def normalised(disparity: Tensor, known: Tensor) -> Tensor:
    """With no shift and unit variance, as in MiDaS.

    A least-squares fit to the truth would let a flat map score well, and the sigmoid saturate.
    """
    centred = disparity - masked_mean(disparity, known)
    return centred / (masked_mean(centred.abs(), known) + 1e-6)


def paper_terms(prediction: Prediction, batch: Batch, weights: Loss) -> Terms:
    """AquaMDS equations 9 to 11 at every output scale; for normals, the angle in place of 9."""
    for scale, (disparity, normals) in enumerate(
        zip(prediction.disparities, prediction.normals, strict=True)
    ):
        share = batch.depth_weight / len(prediction.disparities)
        truth = sized(1 / batch.depth, disparity)
        known = truth.isfinite().float()
        residual = normalised(disparity, known) - normalised(truth.nan_to_num(), known)
        kept = without_worst(residual.abs(), known, batch, weights.ignore_worst)
        matching = weights.gradient * gradient_matching(residual, kept)
        yield f"ssi/{scale}", (masked_mean(residual.abs(), kept) / 2 + matching) * share

        derived, smooth = true_normals(
            sized(batch.depth.log(), normals), sized(batch.rays, normals)
        )
        given = sized(batch.normals, normals)
        wanted = torch.where(length(given) > 0.5, given / length(given), derived)
        angle = (normals * wanted).sum(1, keepdim=True).clamp(-0.9999, 0.9999).acos()
        kept = without_worst(angle, smooth, batch, weights.ignore_worst)
        matching = weights.gradient * gradient_matching(normals - wanted, kept) / 3
        yield f"normals/{scale}", weights.normals * (masked_mean(angle, kept) + matching) * share
