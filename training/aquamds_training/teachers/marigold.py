"""Marigold, through diffusers. It gives depth from 0 to 1, up to a scale and a shift."""

from typing import Any

import torch
from diffusers import MarigoldDepthPipeline

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes
from aquamds_synthesis.tensors import to_batch
from aquamds_training.devices import best_device
from aquamds_training.estimators import Estimate
from aquamds_training.teachers.conventions import depth_from_affine, estimate_of


class Marigold:
    def __init__(self, weights: str) -> None:
        self._device = best_device()
        self._pipeline: Any = MarigoldDepthPipeline.from_pretrained(
            weights, use_safetensors=True
        ).to(self._device)
        self._pipeline.set_progress_bar_config(disable=True)

    def __call__(self, rgb: Bytes, camera: Camera) -> Estimate:
        noise = torch.Generator(self._device).manual_seed(0)
        values = self._pipeline(to_batch([rgb], self._device), generator=noise).prediction[
            0, ..., 0
        ]
        return estimate_of(depth_from_affine(values, rgb, 1), camera)
