"""A network with everything round it that `aquamds_ros.model` asks of an exported model."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.inference.protocol import Backend
from aquamds_synthesis.tensors import (
    directions,
    dot,
    from_channels_last,
    length,
    normals_from_slopes,
    resize,
)
from aquamds_training import checkpoints
from aquamds_training.data.batches import UNDECIDED
from aquamds_training.losses.parts import masked_mean
from aquamds_training.networks.compact import Compact
from aquamds_training.networks.prediction import Prediction

_MAPS = MAP_SIZE[::-1]
_HALVING_ERROR = 0.2  # confidence halves for each such step in the expected error of log depth


class Deployed(nn.Module):
    """`geometry`, if given, replaces the compact network's depth and normals."""

    def __init__(self, compact: Compact, geometry: nn.Module | None = None) -> None:
        super().__init__()
        self.compact, self.geometry = compact, geometry

    def forward(self, image: Tensor, rays: Tensor) -> tuple[Tensor, ...]:
        frame = from_channels_last(image).contiguous()[None]
        snow = self.compact.snow(frame)
        small = snow.behind(frame)
        rays = rays[None].permute(0, 3, 1, 2)
        prediction = self.compact(small, rays)
        prediction = prediction._replace(log_depth=self.compact.depth_power * prediction.log_depth)
        mix, gain, offset = prediction.colour
        if self.geometry is not None:
            prediction = _replaced(prediction, self.geometry(small))

        log_depth, water_logit, log_error = prediction[:3]
        if prediction.normals:
            normals = resize(prediction.normals[0], _MAPS)
        else:
            normals = normals_from_slopes(prediction.slopes, resize(rays, log_depth.shape))
            normals = resize(normals, _MAPS)
        # Neither interpolation nor a learned head promises that a normal faces the camera.
        looks = directions(rays)
        normals = normals - looks * (dot(normals, looks) + 0.01).relu()
        seen = _structure(small)
        water = torch.minimum(water_logit.sigmoid(), UNDECIDED + seen)
        trusted = torch.exp(log_error.clamp(max=3).exp() * (-0.693 / _HALVING_ERROR))
        confidence = ((2 * water - 1).relu() + (1 - 2 * water).relu() * trusted) * seen
        log_depth, water, confidence = (
            resize(x, _MAPS).squeeze((0, 1)) for x in (log_depth.clamp(-8, 8), water, confidence)
        )
        return (
            _bytes(_last(small)),
            _bytes(snow.margin().squeeze((0, 1))),
            mix[0],
            _last(gain),
            _last(offset * 255),
            log_depth.exp(),
            _last(normals / length(normals)),
            water,
            confidence,
        )


def _structure(image: Tensor) -> Tensor:
    """From 0 for a featureless frame to 1 for one that shows something.

    The network learns to distrust such frames, but a clear way must not rest on learning alone.
    """
    # Too coarse for noise. The first pooling is the network's own, so a runtime does it once.
    coarse = functional.avg_pool2d(functional.avg_pool2d(image, 4), 2)
    detail = coarse[..., 1:-1, 1:-1] - functional.avg_pool2d(coarse, 3, 1)
    levels = 255 * (detail * detail).mean((1, 2, 3), keepdim=True).sqrt()
    return ((levels - 0.3) / 0.4).clamp(0, 1)


def _last(batch: Tensor) -> Tensor:
    return batch.squeeze(0).permute(1, 2, 0)


def _bytes(values: Tensor) -> Tensor:
    return (values.clamp(max=1) * 255 + 0.5).to(torch.uint8)


def _aligned(predicted: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """The prediction after the least-squares scale and shift."""
    centred = predicted - masked_mean(predicted, known)
    level = masked_mean(truth, known)
    scale = masked_mean(centred * (truth - level), known) / (masked_mean(centred**2, known) + 1e-5)
    # A negative scale would accept a map that has near and far swapped.
    return scale.abs() * centred + level


def _replaced(compact: Prediction, other: Prediction) -> Prediction:
    if other.log_depth is not None:
        return other
    # The paper's student knows disparity up to a scale and a shift. Metres need the shift known,
    # so it is taken from the compact network, as are open water and confidence.
    assert (
        compact.log_depth is not None
        and compact.water_logit is not None
        and compact.log_error is not None
    )
    disparity = other.disparities[0]
    log_depth, water_logit, log_error = (
        resize(x, disparity.shape)
        for x in (compact.log_depth, compact.water_logit, compact.log_error)
    )
    fitted = _aligned(disparity, (-log_depth).exp(), (-water_logit).sigmoid())
    return Prediction(-fitted.clamp(min=0.02).log(), water_logit, log_error, normals=other.normals)


def deploy(path: Path) -> Deployed:
    network, notes = checkpoints.load_network(path)
    if isinstance(network, Compact):
        return Deployed(network).eval()
    if notes["network"] not in ("aquamds", "dino"):
        raise InputError(
            f"{path} holds a {notes['network']} network; only one that gives depth can be exported"
        )
    shipped = checkpoints.load_network(checkpoints.SHIPPED_WEIGHTS)[0]
    assert isinstance(shipped, Compact)
    return Deployed(shipped, network).eval()


class TorchBackend(Backend):
    """Lets a Pipeline run a checkpoint that has not been exported."""

    name = "torch"

    def __init__(self, deployed: Deployed) -> None:
        self._deployed = deployed

    @torch.no_grad()
    def outputs(self, image: Bytes, rays: Floats) -> list[Floats]:
        return [
            x.contiguous().numpy() for x in self._deployed(torch.tensor(image), torch.tensor(rays))
        ]
