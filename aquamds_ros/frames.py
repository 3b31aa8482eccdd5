"""The only work done at the camera's resolution: shrinking a frame, and restoring it."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from aquamds_ros.arrays import Bytes, Floats, Size
from aquamds_ros.errors import InputError
from aquamds_ros.model import MAP_SIZE, WORK_SIZE, Geometry, Restoration, grouped

_STRIP_PIXELS = 100_000
MAX_PIXELS = 64_000_000
MAX_SIDE = 16_384
LIMIT = f"the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"


def check_size(width: int, height: int) -> None:
    """Refuse an empty or absurd size, before anything is allocated for it."""
    if width < 1 or height < 1:
        raise InputError(f"the picture is empty ({width} x {height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(f"the picture is {width} x {height}; {LIMIT}")


def check_frame(rgb: Bytes) -> None:
    if not isinstance(rgb, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(rgb).__name__}")
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
        raise InputError(f"a frame must be H x W x 3 uint8 RGB, not {rgb.shape} {rgb.dtype}")
    check_size(*size_of(rgb))


def size_of(picture: Bytes) -> Size:
    return picture.shape[1], picture.shape[0]


def shrink(rgb: Bytes, size: Size = WORK_SIZE) -> Bytes:
    """Resize bilinearly to `size` times a power of two, then halve, so that no pixel is skipped.

    That is several times faster than an area filter with a fractional ratio.
    """
    if rgb.shape[1] > 2 * size[0] or rgb.shape[0] > 2 * size[1]:
        return cv2.resize(shrink(rgb, (2 * size[0], 2 * size[1])), size)
    return cv2.resize(rgb, size)


def ceiling_of(restoration: Restoration) -> Bytes:
    """Anything brighter than this is marine snow. OpenCV makes it faster than the model could."""
    margin = cv2.cvtColor(restoration.margin, cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.resize(restoration.behind, WORK_SIZE), margin)


def restore(rgb: Bytes, restoration: Restoration) -> Bytes:
    """Compute `gain * (mix @ min(rgb, ceiling)) + offset`, with the maps resized bilinearly."""
    _, _, mix, *maps = restoration
    width, height = size_of(rgb)
    picture = cv2.resize(ceiling_of(restoration), (width, height))
    gain, offset = (cv2.resize(values, (values.shape[1], height)) for values in maps)
    # In strips, the floats stay in the cache, and a large still needs no more memory than itself.
    rows = max(1, _STRIP_PIXELS // width)
    for strip in (slice(top, top + rows) for top in range(0, height, rows)):
        mixed = cv2.transform(cv2.min(rgb[strip], picture[strip]).astype(np.float32), mix)
        restored = cv2.resize(offset[strip], size_of(mixed))
        cv2.accumulateProduct(mixed, cv2.resize(gain[strip], size_of(mixed)), restored)
        cv2.threshold(restored, 0, 0, cv2.THRESH_TOZERO, restored)
        cv2.convertScaleAbs(restored, picture[strip])
    return picture


def process(
    model: Callable[[Bytes, Floats], Sequence[Floats]],
    rgb: Bytes,
    rays: Floats,
    full_resolution: bool,
) -> tuple[Bytes, Geometry]:
    """A back end's whole job, for one that runs only the model itself."""
    image = shrink(rgb)
    restoration, geometry = grouped(model(image, rays))
    enhanced = restore(rgb if full_resolution else image, restoration)
    return enhanced if full_resolution else shrink(enhanced, MAP_SIZE), geometry
