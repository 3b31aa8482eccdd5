"""The limits on an image, and resizing one."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.errors import InputError

MAX_PIXELS = 64_000_000
MAX_SIDE = 16_384
SIZE_LIMIT = f"the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"


def check_size(width: int, height: int) -> None:
    """Refuse an empty or absurd size, before anything is allocated for it."""
    if width < 1 or height < 1:
        raise InputError(f"the image is empty ({width} x {height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(f"the image is {width} x {height}; {SIZE_LIMIT}")


def check_frame(rgb: Bytes) -> None:
    if not isinstance(rgb, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(rgb).__name__}")
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
        raise InputError(f"a frame must be H x W x 3 uint8 RGB, not {rgb.shape} {rgb.dtype}")
    check_size(*size_of(rgb))


def at_least_two_pixels(rgb: Bytes) -> Bytes:
    """OpenCV 4.5.4 refuses an image of one pixel."""
    return rgb.repeat(2, axis=1) if size_of(rgb) == (1, 1) else rgb


def shrink(rgb: Bytes, size: Size) -> Bytes:
    """Resize bilinearly to `size` times a power of two, then halve, so that no pixel is skipped.

    That is several times faster than an area filter with a fractional ratio.
    """
    if rgb.shape[1] > 2 * size[0] or rgb.shape[0] > 2 * size[1]:
        return cv2.resize(shrink(rgb, (2 * size[0], 2 * size[1])), size)
    return cv2.resize(at_least_two_pixels(rgb), size)
