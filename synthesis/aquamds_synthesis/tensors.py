"""Operations on B x C x H x W tensors that synthesis and training share."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aquamds_ros.core.arrays import Bytes, Floats


def to_batch(arrays: Sequence[Floats], device: torch.device | str = "cpu") -> Tensor:
    """Stack H x W or H x W x C arrays. Bytes become 0..1."""
    stacked = torch.from_numpy(np.stack([np.atleast_3d(array) for array in arrays])).to(device)
    return from_channels_last(stacked).contiguous()


def from_channels_last(batch: Tensor) -> Tensor:
    values = batch.float().movedim(-1, -3)
    return values * (1 / 255) if batch.dtype == torch.uint8 else values


def to_bytes(image: Tensor) -> Tensor:
    """C x H x W in 0..1 to H x W x C bytes."""
    return (image * 255).clamp(0, 255).round().permute(1, 2, 0).to(torch.uint8)


def to_image(image: Tensor) -> Bytes:
    return to_bytes(image.detach().float()).contiguous().cpu().numpy()


def resize(batch: Tensor, like: Sequence[int]) -> Tensor:
    """Bilinearly, to the last two sizes of the shape `like`."""
    return functional.interpolate(batch, tuple(like[-2:]), mode="bilinear")


def _padded(batch: Tensor, axis: int) -> Tensor:
    """With both edges repeated."""
    last = batch.narrow(axis, batch.shape[axis] - 1, 1)
    return torch.cat([batch.narrow(axis, 0, 1), batch, last], axis)


def dilate(batch: Tensor) -> Tensor:
    """The largest of each 3 x 3. On a CPU, pooling one channel is several times slower."""
    padded = _padded(_padded(batch, 2), 3)
    rows = padded[..., :-2, :].maximum(padded[..., 1:-1, :]).maximum(padded[..., 2:, :])
    return rows[..., :-2].maximum(rows[..., 1:-1]).maximum(rows[..., 2:])


def blur(batch: Tensor) -> Tensor:
    """A 3 x 3 binomial filter."""
    padded = _padded(_padded(batch, 2), 3)
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def dot(first: Tensor, second: Tensor) -> Tensor:
    """Over the channels. ONNX Runtime adds planes several times faster than it sums an axis."""
    return reduce(torch.add, (first * second).split(1, 1))


def length(vectors: Tensor) -> Tensor:
    return (dot(vectors, vectors) + 1e-12).sqrt()


def directions(rays: Tensor) -> Tensor:
    """(x / z, y / z, 1)."""
    return torch.cat([rays, torch.ones_like(rays[:, :1])], 1)


def slopes_of(values: Tensor) -> Tensor:
    """Each channel's change for a pixel to the right, then for a pixel down."""
    across = _padded(values[..., 1:] - values[..., :-1], 3)
    down = _padded(values[..., 1:, :] - values[..., :-1, :], 2)
    return 0.5 * torch.cat(
        [across[..., 1:] + across[..., :-1], down[..., 1:, :] + down[..., :-1, :]], 1
    )


def normals_from_slopes(slopes: Tensor, rays: Tensor) -> Tensor:
    """Unit normals that face the camera, from log depth's slopes. Any lens model will do."""
    z_u, z_v = slopes.split(1, 1)
    x_u, y_u, x_v, y_v = slopes_of(rays).split(1, 1)
    # By the chain rule, these are log depth's slopes along x / z and y / z, times `area`.
    area = x_u * y_v - x_v * y_u
    tilts = torch.cat([z_u * y_v - z_v * y_u, z_v * x_u - z_u * x_v], 1) / area.clamp(min=1e-12)
    normals = torch.cat([tilts, -1 - dot(tilts, rays)], 1)
    return normals / length(normals)


def normals_from_depth(log_depth: Tensor, rays: Tensor) -> Tensor:
    return normals_from_slopes(slopes_of(log_depth), rays)
