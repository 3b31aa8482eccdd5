"""Statistics that the losses share."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import blur, dilate, normals_from_depth
from aquamds_synthesis.wide.sensor import luminance
from aquamds_training.data.batches import Batch

Terms = Iterator[tuple[str, Tensor]]
IMAGE_AXES = (1, 2, 3)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(IMAGE_AXES, keepdim=True) / (
        mask.sum(IMAGE_AXES, keepdim=True) + 1e-3
    )


def quantile(values: Tensor, mask: Tensor, share: float) -> Tensor:
    """Of each image, from a ninth of its pixels."""
    sample = values.detach().masked_fill(mask == 0, torch.nan)[..., ::3, ::3].flatten(1)
    return sample.nanquantile(share, 1).nan_to_num().view(-1, 1, 1, 1)


def without_worst(error: Tensor, known: Tensor, batch: Batch, share: float) -> Tensor:
    """A teacher is most often wrong where the student disagrees with it most."""
    if not share:
        return known
    return known * ((error <= quantile(error, known, 1 - share)) | (batch.exact > 0))


def chosen_rows(wanted: Tensor) -> Tensor | slice:
    """The images to work a loss out for. A CUDA graph has fixed shapes, so it takes them all."""
    return wanted.flatten() if wanted.is_cpu else slice(None)


def sized(values: Tensor, like: Tensor) -> Tensor:
    return functional.avg_pool2d(values, values.shape[3] // like.shape[3])


def bands(image: Tensor) -> list[Tensor]:
    """Fine and coarse detail of the luminance."""
    fine = luminance(image)
    coarse = functional.avg_pool2d(fine, 4)
    return [fine - blur(fine), coarse - blur(blur(coarse))]


def gradient_matching(residual: Tensor, known: Tensor, scales: int = 4) -> Tensor:
    """AquaMDS equation 10, with each scale averaged over its own pixels."""
    total = torch.zeros_like(residual[:, :1, :1, :1])
    for _ in range(scales):
        across, down = known[..., 1:] * known[..., :-1], known[..., 1:, :] * known[..., :-1, :]
        total = total + masked_mean(residual.diff(dim=3).abs(), across)
        total = total + masked_mean(residual.diff(dim=2).abs(), down)
        residual, known = residual[..., ::2, ::2], known[..., ::2, ::2]
    return total


def true_normals(log_depth: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """Normals of a depth map that may hold NaN and inf, and where they are clear of any edge."""
    values = log_depth.nan_to_num(99, 99)
    step = dilate(values) + dilate(-values)
    return normals_from_depth(values, rays), ((step < 0.25) & (values < 99)).float()
