"""What a vehicle puts in front of the scene: letterbox bars, burnt-in text and a gripper."""

import cv2
import numpy as np
import torch
from torch import Tensor

from aquamds_ros.core.arrays import Bytes, Size
from aquamds_synthesis.draws import Rng, log_uniform

_LETTERS = list("0123456789" * 4 + "ABCDEFGHILMNOPRSTUVWmst" + "   ::./-" * 2)
_BAR, _GRIPPER = 1, 2


def draw_text(rng: Rng, layer: Bytes, colour: list[float], height: float) -> None:
    """A few lines whose letters are about `height` pixels high."""
    font, (x, y) = int(rng.integers(4)), rng.uniform(-0.2, 0.9, 2) * layer.shape[1::-1]
    for line in range(rng.integers(1, 4)):
        text = "".join(rng.choice(_LETTERS, rng.integers(5, 25)))
        origin = round(x), round(y + 1.6 * height * line)
        cv2.putText(
            layer, text, origin, font, height / 22, colour, 1 + int(height / 14), cv2.LINE_AA
        )


def draw_overlay(rng: Rng, size: Size) -> Bytes:
    """Five channels: RGB, already multiplied by the opacity; the opacity; and what the pixel is."""
    width, height = size
    layer, kind = np.zeros((height, width, 4), np.uint8), np.zeros((height, width), np.uint8)
    choice = rng.random()
    if choice < 0.3:
        base = rng.uniform(20, 200) * np.exp(rng.normal(0, 0.25, 3))
        root, tip = rng.uniform((0.1, 1.1), (0.9, 1.2)), rng.uniform((0.2, 0.5), (0.8, 0.85))
        for along in np.sort(rng.random(rng.integers(3, 9)))[::-1]:
            centre = (root + (tip - root) * along + rng.normal(0, 0.03, 2)) * size
            sides = rng.uniform(0.03, (0.18, 0.35)) * (1.2 - along) * width
            corners = cv2.boxPoints((centre.tolist(), sides.tolist(), rng.normal(0, 25)))
            colour = [*(base * log_uniform(rng, 0.3, 1.5)), 255]
            cv2.fillConvexPoly(layer, corners.astype(np.int32), colour, cv2.LINE_AA)
        kind[layer[..., 3] > 127] = _GRIPPER
    elif choice < 0.65:
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
        extent = (np.abs(x), np.abs(y), np.hypot(x, 0.75 * y) / 1.25)[rng.integers(3)]
        bars = extent > rng.uniform(0.7, 0.95)
        layer[bars], kind[bars] = [int(rng.integers(17))] * 3 + [255], _BAR
    if choice > 0.5:
        colour = [255.0, 255, rng.choice([255.0, 255, 0]), 255]
        for _ in range(rng.integers(1, 4)):
            draw_text(rng, layer, colour, log_uniform(rng, 0.015, 0.05) * height)
    return np.dstack([layer, kind])


def overlaid(image: Tensor, overlay: Tensor) -> Tensor:
    return overlay[:, :3] + image * (1 - overlay[:, 3:4])


def overlaid_depth(depth: Tensor, overlay: Tensor) -> tuple[Tensor, Tensor]:
    """The depth, and where bars hide the scene. Text hides nothing, and a gripper is nearest."""
    kind = (overlay[:, 4:] * 255).round()
    nearest = depth.nan_to_num(torch.inf).amin((2, 3), keepdim=True).clamp(max=10)
    receding = torch.linspace(0.9, 0.45, depth.shape[2], device=depth.device)[:, None]
    depth = torch.where(kind == _GRIPPER, nearest * receding, depth)
    return depth.masked_fill(kind == _BAR, torch.nan), kind == _BAR
