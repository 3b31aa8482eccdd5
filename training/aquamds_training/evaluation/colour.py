"""Metrics of an enhanced image."""

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from aquamds_ros.core.arrays import Bytes

_IDENTICAL = 100.0  # dB; JSON has no infinity


def fidelity(enhanced: Bytes, clean: Bytes) -> dict[str, float]:
    with np.errstate(divide="ignore"):
        psnr = min(float(peak_signal_noise_ratio(clean, enhanced)), _IDENTICAL)
    return {"psnr": psnr, "ssim": float(structural_similarity(clean, enhanced, channel_axis=2))}


def grey_error(rgb: Bytes, boxes: Sequence[Sequence[int]]) -> float:
    """The mean angle in degrees between each (x0, y0, x1, y1) patch's colour and grey."""
    colours = np.array([rgb[y0:y1, x0:x1].mean((0, 1)) for x0, y0, x1, y1 in boxes]) + 1e-6
    cosines = colours.sum(1) / np.linalg.norm(colours, axis=1) / np.sqrt(3)
    return float(np.degrees(np.arccos(cosines.clip(max=1))).mean())


def chroma(rgb: Bytes) -> float:
    """Mean Lab chroma. A grey image would have no grey error, so this stands beside it."""
    lab = cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return float(np.hypot(lab[..., 1], lab[..., 2]).mean())
