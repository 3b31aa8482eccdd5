"""Operations on B x C x H x W tensors that synthesis and training share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aquamds_ros.arrays import Bytes, Floats


def to_batch(arrays: Sequence[Floats], device: torch.device | str = "cpu") -> Tensor:
    """Stack H x W or H x W x C arrays. Bytes become 0..1."""
    stacked = torch.from_numpy(np.stack([np.atleast_3d(array) for array in arrays])).to(device)
    return from_channels_last(stacked).contiguous()


def from_channels_last(batch: Tensor) -> Tensor:
    values = batch.float().movedim(-1, -3)
    return values * (1 / 255) if batch.dtype == torch.uint8 else values


def to_bytes(picture: Tensor) -> Tensor:
    """C x H x W in 0..1 to H x W x C bytes."""
    return (picture * 255).clamp(0, 255).round().permute(1, 2, 0).to(torch.uint8)


def to_picture(picture: Tensor) -> Bytes:
    return to_bytes(picture.detach().float()).contiguous().cpu().numpy()


def resize(batch: Tensor, like: Sequence[int]) -> Tensor:
    """Bilinearly, to the last two sizes of the shape `like`."""
    return functional.interpolate(batch, tuple(like[-2:]), mode="bilinear")


def blur(batch: Tensor) -> Tensor:
    """A 3 x 3 binomial filter."""
    padded = functional.pad(batch, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def length(vectors: Tensor) -> Tensor:
    return ((vectors * vectors).sum(1, keepdim=True) + 1e-12).sqrt()


def directions(rays: Tensor) -> Tensor:
    """(x / z, y / z, 1)."""
    return torch.cat([rays, torch.ones_like(rays[:, :1])], 1)


def normals_from_depth(log_depth: Tensor, rays: Tensor) -> Tensor:
    """Unit normals that face the camera, by central differences. Any lens model will do."""
    padded = functional.pad(torch.cat([log_depth, rays], 1), (1, 1, 1, 1), mode="replicate")
    z_u, x_u, y_u = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).split(1, 1)
    z_v, x_v, y_v = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).split(1, 1)
    # By the chain rule, these are log depth's slopes along x / z and y / z, times `area`.
    area = x_u * y_v - x_v * y_u
    slopes = torch.cat([z_u * y_v - z_v * y_u, z_v * x_u - z_u * x_v], 1) / area.clamp(min=1e-12)
    normals = torch.cat([slopes, -1 - (slopes * rays).sum(1, keepdim=True)], 1)
    return normals / length(normals)
