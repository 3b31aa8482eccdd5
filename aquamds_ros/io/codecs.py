"""Image files' bytes to arrays and back, for files and messages alike."""

import io
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.images import SIZE_LIMIT, check_size

DAMAGED = "the image's data is damaged or cut short"
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM")  # in Pillow's words; OpenCV decodes them
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_BIT_DEPTHS = (10, 12, 16)
_STRAY_SHARE = 1e-3  # of a frame's values may be hot pixels
_PROOF = 3  # frames in a row that must need more bits before that is believed for good


@contextmanager
def header_of(file: BinaryIO, formats: Sequence[str] = FORMATS) -> Iterator[Image.Image]:
    """The image with its size checked, before any pixel is read."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's own size warning, and notes on odd EXIF
        try:
            image = Image.open(file, formats=tuple(formats))
        except Image.DecompressionBombError as error:
            raise InputError(f"the image's header claims too many pixels; {SIZE_LIMIT}") from error
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                "it is not a readable JPEG, PNG, TIFF, BMP, WebP or PNM image"
            ) from error
    check_size(*image.size)
    yield image


def decode(data: bytes | Bytes, flags: int = cv2.IMREAD_UNCHANGED) -> Floats:
    """Decode to OpenCV's channel order. The header's size is checked before any pixel is read."""
    with header_of(file := io.BytesIO(data := bytes(data))):
        body = file.tell()
    if data.startswith(_JPEG_START) and data.rfind(_JPEG_END, body) < 0:
        # Some cameras leave the marker out. OpenCV 4 would also fill missing rows with grey.
        try:
            Image.open(io.BytesIO(data + bytes(8))).load()  # the decoder reads a little ahead
        except OSError as error:
            raise InputError(DAMAGED) from error
        data += _JPEG_END
    return decode_checked(data, flags)


def decode_checked(data: bytes | Bytes, flags: int = cv2.IMREAD_UNCHANGED) -> Floats:
    """For data whose size has been checked."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError(DAMAGED)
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
    12 and 16 that has held the frames so far, so that a dark frame does not change the scale.
    Hot pixels, white overlays and a garbled frame or two do not count.
    """

    def __init__(self, bits: int = 0) -> None:
        self._given = bits
        self._proven = 0
        self._recent: deque[int] = deque(maxlen=_PROOF)

    def __call__(self, pixels: Floats) -> Bytes:
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype != np.uint16:
            raise InputError(f"pixels must have 8 or 16 unsigned bits, not {pixels.dtype}")
        return cv2.convertScaleAbs(
            pixels, alpha=255 / (2 ** (self._given or self._bits(pixels)) - 1)
        )

    def _bits(self, pixels: Floats) -> int:
        needed = _bits_needed(pixels) if self._proven < _BIT_DEPTHS[-1] else 0
        self._recent.append(needed)
        if len(self._recent) == _PROOF:
            self._proven = max(self._proven, min(self._recent))
        return max(self._proven, *self._recent)


def _bits_needed(pixels: Floats) -> int:
    highest = int(pixels.max())
    for bits in _BIT_DEPTHS[:-1]:
        if highest < 2**bits:
            return bits
        # True 16-bit data has values between the limit and pure white as well.
        above = np.count_nonzero(pixels >= 2**bits)
        white = np.count_nonzero(pixels == 2**16 - 1)
        if above - white <= _STRAY_SHARE * pixels.size and white < pixels.size / 2:
            return bits
    return _BIT_DEPTHS[-1]
