"""Image files' bytes to arrays and back, for files and messages alike."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.images import SIZE_LIMIT, check_size

UPRIGHT_COLOUR = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH  # follows EXIF rotation, drops alpha
_DAMAGED = "the image's data is damaged or cut short"
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM")


def decode(data: bytes | Bytes, flags: int = cv2.IMREAD_UNCHANGED) -> Floats:
    """Decode to OpenCV's channel order. The header's size is checked before any pixel is read."""
    file = io.BytesIO(data := bytes(data))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own size warning, and notes on odd EXIF
            check_size(*Image.open(file, formats=_FORMATS).size)
    except Image.DecompressionBombError as error:
        raise InputError(f"the image's header claims too many pixels; {SIZE_LIMIT}") from error
    except OSError as error:
        raise InputError("it is not a readable JPEG, PNG, TIFF, BMP, WebP or PNM image") from error
    # OpenCV 4 would fill the rest of a JPEG that has no end with grey.
    if data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9", file.tell()) < 0:
        raise InputError(_DAMAGED)
    return decode_checked(data, flags)


def decode_checked(data: bytes | Bytes, flags: int = cv2.IMREAD_UNCHANGED) -> Floats:
    """For data whose size has been checked."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError(_DAMAGED)
    return pixels


def encode(pixels: Floats, suffix: str, quality: int = 92) -> Bytes:
    """Encode RGB or one channel, as the file suffix says."""
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, pixels, options)[1]


class EightBits:
    """Brings one camera's frames to 8 bits.

    Sensors put 10 or 12 bits into 16 without saying so. Unless told, this takes the least of 10,
    12 and 16 that has held every frame so far, so that a dark frame does not change the scale.
    """

    def __init__(self, bits: int = 0) -> None:
        self._given, self._seen = bits, 10

    def __call__(self, pixels: Floats) -> Bytes:
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype != np.uint16:
            raise InputError(f"pixels must have 8 or 16 unsigned bits, not {pixels.dtype}")
        if not self._given and self._seen < 16:
            needed = max(int(pixels.max()).bit_length(), self._seen)
            self._seen = next(bits for bits in (10, 12, 16) if bits >= needed)
        return cv2.convertScaleAbs(pixels, alpha=255 / (2 ** (self._given or self._seen) - 1))
