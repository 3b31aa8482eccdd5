"""Any checkpoint of ours, as an estimator."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from aquamds_ros import Camera, Pipeline
from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.core.result import OPEN_WATER
from aquamds_ros.inference.model import MAP_SIZE, WORK_SIZE
from aquamds_synthesis.tensors import resize, to_batch, to_image
from aquamds_training import checkpoints
from aquamds_training.deployed import Deployed, TorchBackend
from aquamds_training.devices import best_device, bfloat16
from aquamds_training.estimators import Estimate, Estimator, of_pipeline
from aquamds_training.networks.compact import Compact
from aquamds_training.teachers.conventions import depth_from_affine, estimate_of


def open_checkpoint(path: Path) -> Estimator:
    network, notes = checkpoints.load_network(path)
    if isinstance(network, Compact):
        return of_pipeline(Pipeline(backend=TorchBackend(Deployed(network).eval())))
    return _Network(network, notes["network"])


def with_mirror(network: nn.Module, images: Tensor) -> Tensor:
    """Log depth and open water's logit. A teacher can afford a second look, in the mirror."""
    with bfloat16(images.device):
        maps = torch.cat(network(torch.cat([images, images.flip(3)]))[:2], 1)
    direct, mirrored = maps.chunk(2)
    return (direct + mirrored.flip(3)) / 2


class _Network:
    def __init__(self, network: nn.Module, name: str) -> None:
        self._device = best_device()
        self._network, self._name = network.to(self._device), name

    @torch.no_grad()
    def __call__(self, rgb: Bytes, camera: Camera) -> Estimate:
        if self._name == "snow":
            image = to_batch([shrink(rgb, WORK_SIZE)], self._device)
            ceiling = to_image(self._network(image).snow.ceiling(image)[0])
            return Estimate(enhanced=cv2.min(rgb, cv2.resize(ceiling, size_of(rgb))))
        if self._name in ("uformer", "wavenet"):
            with bfloat16(self._device):
                return Estimate(
                    enhanced=to_image(self._network(to_batch([rgb], self._device)).enhanced[0])
                )
        image = to_batch([shrink(shrink(rgb, WORK_SIZE), MAP_SIZE)], self._device)
        if self._name == "aquamds":
            prediction = self._network(image)
            depth = depth_from_affine(prediction.disparities[0][0, 0].cpu().numpy(), rgb, -1)
            return estimate_of(
                depth, camera, prediction.normals[0][0].permute(1, 2, 0).cpu().numpy()
            )
        log_depth, water_logit = resize(with_mirror(self._network, image), image.shape)[0].cpu()
        estimate = estimate_of(log_depth.exp().numpy(), camera)
        water = water_logit.sigmoid().numpy() > OPEN_WATER
        return estimate._replace(depth=np.where(water, np.float32(np.inf), log_depth.exp().numpy()))
