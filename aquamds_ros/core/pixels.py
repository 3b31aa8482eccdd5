"""Pixel coordinates: x then y, with centres at integers."""

from functools import lru_cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Size, size_of

# A kernel of the pixels four away. A lone speck is brighter than all of them.
RING = np.pad(np.zeros((7, 7), np.uint8), 1, constant_values=1)


def rescale_pixels(pixels: Floats, size: Size, to: Size) -> Floats:
    """The same places in the image resized."""
    return (pixels + 0.5) * np.divide(to, size) - 0.5


def sample(values: Floats, pixels: Floats) -> Floats:
    """A map's values at the nearest of its pixels to each of n x 2."""
    column, row = np.clip(np.rint(pixels), 0, np.subtract(size_of(values), 1)).astype(int).T
    return values[row, column]


@lru_cache(maxsize=16)
def pixel_grid(size: Size) -> Floats:
    """Read-only, h x w x 2: each pixel's own coordinates."""
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    grid.flags.writeable = False
    return grid


def remap(values: Floats, pixels: Floats, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    """A map's values at h x w x 2 float32 pixels. Beyond its edge, they are the edge's."""
    return cv2.remap(values, pixels, None, interpolation, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
