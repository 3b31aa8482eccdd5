"""Applying the model's restoration to a frame, at the camera's resolution."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.inference.model import WORK_SIZE, Restoration

_STRIP_PIXELS = 40_000


def ceiling_of(restoration: Restoration) -> Bytes:
    """Anything brighter than this is marine snow. OpenCV makes it faster than the model could."""
    margin = cv2.cvtColor(restoration.margin, cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.resize(restoration.behind, WORK_SIZE), margin)


def restore(rgb: Bytes, restoration: Restoration) -> Bytes:
    """Compute `gain * (mix @ min(rgb, ceiling)) + offset`, with the maps resized bilinearly."""
    _, margin, mix, *maps = restoration
    width, height = size_of(rgb)
    if width == 1:  # OpenCV 4.5 misreads the strides of a single column
        return restore(rgb.repeat(2, 1), restoration)[:, :1].copy()
    image = np.empty_like(rgb, order="C")
    if margin.min() < 255:
        rgb = cv2.min(rgb, cv2.resize(ceiling_of(restoration), (width, height), image), image)
    gain, offset = (cv2.resize(values, (values.shape[1], height)) for values in maps)
    # In strips, the floats stay in the cache, and a large still needs no more memory than itself.
    rows = max(1, _STRIP_PIXELS // width)
    for strip in (slice(top, top + rows) for top in range(0, height, rows)):
        mixed: Floats = cv2.transform(rgb[strip].astype(np.float32), mix)
        mixed *= cv2.resize(gain[strip], size_of(mixed))
        cv2.add(mixed, cv2.resize(offset[strip], size_of(mixed)), image[strip], dtype=cv2.CV_8U)
    return image
