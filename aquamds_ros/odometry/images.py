"""The image that is tracked and matched."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of

GREY = 128  # where the image is flat
_LEVELS_PER_STD = 40
_NOISE = 2.0  # grey levels; fainter texture than this is not raised to full contrast
_BINOMIAL = np.array([0.25, 0.5, 0.25], np.float32)


def tracking_image(image: Bytes) -> Bytes:
    """Grey, with its local mean and contrast taken out, so that lamps and haze matter little.

    The windows suit an image about 512 pixels wide.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    detail: Floats = cv2.sepFilter2D(grey, cv2.CV_32F, _BINOMIAL, _BINOMIAL)
    size = size_of(grey)
    coarse = max(size[0] // 4, 1), max(size[1] // 4, 1)
    detail -= cv2.resize(cv2.blur(cv2.resize(detail, coarse), (7, 7)), size)
    variance = cv2.blur(cv2.resize(detail, coarse) ** 2, (9, 9))
    gain = _LEVELS_PER_STD / np.sqrt(variance + np.float32(_NOISE**2))
    detail *= cv2.resize(gain, size)
    return cv2.addWeighted(detail, 1, detail, 0, GREY, dtype=cv2.CV_8U)
