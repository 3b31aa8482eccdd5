"""Depth Anything V2 and ZoeDepth, through transformers."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import DepthAnythingForDepthEstimation, ZoeDepthForDepthEstimation

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_synthesis.tensors import to_batch
from aquamds_training.devices import best_device, bfloat16
from aquamds_training.estimators import Estimate
from aquamds_training.teachers.conventions import depth_from_affine, estimate_of, fitted

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class DepthAnything:
    """Relative checkpoints give disparity, and metric ones give depth."""

    def __init__(self, weights: str) -> None:
        self._device = best_device()
        model: Any = DepthAnythingForDepthEstimation.from_pretrained(weights, use_safetensors=True)
        self._model = model.to(self._device).eval()

    @torch.no_grad()
    def __call__(self, rgb: Bytes, camera: Camera) -> Estimate:
        scale = min(518 / min(rgb.shape[:2]), 1554 / max(rgb.shape[:2]))
        size = [max(1, round(side * scale / 14)) * 14 for side in (rgb.shape[1], rgb.shape[0])]
        image = cv2.resize(
            rgb, size, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
        )
        pixels = to_batch([(image / 255 - IMAGENET_MEAN) / IMAGENET_STD], self._device)
        values = self._model(pixels).predicted_depth[0].cpu().numpy()
        if self._model.config.depth_estimation_type == "metric":
            return estimate_of(fitted(values).clip(1e-3), camera)
        return estimate_of(depth_from_affine(values, rgb, -1), camera)


class ZoeDepth:
    """The geometric mean of the metric heads, on the image with each channel stretched.

    Under water, neither the indoor nor the outdoor head is right, and the model's own choice
    between them changes from frame to frame.
    """

    SIZE, PADDING = (352, 256), 16

    def __init__(self, weights: str) -> None:
        self._device = best_device()
        model: Any = ZoeDepthForDepthEstimation.from_pretrained(weights, use_safetensors=True)
        self._model = model.to(self._device).eval()
        if len(self._model.config.bin_configurations) > 1:
            self._model.metric_head.register_forward_hook(_every_head, with_kwargs=True)

    @torch.no_grad()
    def __call__(self, rgb: Bytes, camera: Camera) -> Estimate:
        image = cv2.resize(rgb, self.SIZE, interpolation=cv2.INTER_AREA)
        low, high = np.percentile(image[::2, ::2], (0.5, 99.5), axis=(0, 1))
        stretched = ((image - low) / np.maximum(high - low, 1)).clip(0, 1)
        pixels = to_batch([2 * stretched - 1], self._device)
        with bfloat16(self._device):
            padded = functional.pad(pixels, [self.PADDING] * 4, "reflect")
            depth = self._model(padded).predicted_depth.float()
        inside = slice(self.PADDING, -self.PADDING)
        depth = functional.adaptive_avg_pool2d(depth[:, inside, inside], MAP_SIZE[::-1])
        return estimate_of(depth[0].clamp(min=1e-3).cpu().numpy(), camera)


def _every_head(
    head: Any, args: Any, inputs: dict[str, Any], output: tuple[Tensor, Tensor]
) -> tuple[Tensor, Tensor]:
    """Run the metric head again for each choice that its classifier did not make."""
    depth, logits = output
    depths = [depth]
    for choice in range(logits.shape[1]):
        if choice != logits.sum(0).argmax():
            vote = torch.eye(logits.shape[1], device=logits.device)[choice, None]
            with head.mlp_classifier.register_forward_hook(lambda *_, vote=vote: vote):
                depths.append(head.forward(*args, **inputs)[0])
    return torch.stack(depths).float().clamp(min=1e-3).log().mean(0).exp(), logits
