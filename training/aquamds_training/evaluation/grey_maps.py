"""Scoring against 8-bit depth maps, as USOD10K has. Their levels have no unit, and no zero."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, size_of
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.images import read_map
from aquamds_training.evaluation.geometry import depth_metrics

_SAMPLE = 50  # maps that decide which way round a set is


def read_levels(path: Path) -> Floats | None:
    """From 0 to 1; None unless it is a grey 8-bit image."""
    if path.suffix.lower() != ".png":
        return None
    values = np.atleast_3d(read_map(path))
    if values.dtype != np.uint8 or np.ptp(values, axis=2).any():
        return None
    return values[..., 0] / 255


def meaning_of_white(paths: Sequence[Path]) -> str | None:
    """`near` or `far`, since an image's bottom is usually the nearer. None if none is 8-bit."""
    votes = []
    for path in paths[:: max(1, len(paths) // _SAMPLE)]:
        with suppress(InputError):  # it is reported when its turn comes to be scored
            if (levels := read_levels(path)) is not None:
                top, _, bottom = np.array_split(levels, 3)
                votes.append(bottom.mean() > top.mean())
    return ("near" if np.mean(votes) > 0.5 else "far") if votes else None


def level_metrics(depth: Floats, levels: Floats, white: str) -> dict[str, float]:
    """In levels, after a scale and shift of depth or of its inverse, whichever fits better.

    Black is left out. The scale's sign is fixed, so that swapping near and far fits no better than
    a flat map.
    """
    known = levels > 0
    if not known.any():
        raise InputError("the depth map is all black")
    inverse = cv2.resize(np.nan_to_num(1 / depth), size_of(levels))[known].astype(np.float64)
    truth, surface = levels[known], inverse > 0
    farthest = inverse[surface].min() if surface.any() else 1
    fits = []
    for farness in (-inverse, 1 / np.maximum(inverse, farthest)):
        whiteness = (farness - farness.mean()) * (1 if white == "far" else -1)
        scale = max(whiteness @ truth, 0) / (whiteness @ whiteness + 1e-12)
        fits.append((scale * whiteness + truth.mean()).clip(1 / 255, 1))
    return depth_metrics(min(fits, key=lambda fit: np.square(fit - truth).sum()), truth)
