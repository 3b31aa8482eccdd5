"""Image and CompressedImage to 8-bit RGB: the one decoder, live and offline."""

import re
from typing import Any

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.images import at_least_two_pixels, check_size
from aquamds_ros.io import codecs

# For each layout: its channels, and OpenCV's conversion to RGB. OpenCV names a Bayer pattern by
# its second row and column, and ROS by its first.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
}
_YUV = ("uyvy", "yuyv", "nv12", "nv21")
_BY_CHANNELS = {1: "mono", 3: "bgr", 4: "bgra"}  # what OpenCV's own types are taken to hold
# Each encoding's layout and bits.
ENCODINGS = {
    **{f"{name}{bits}": (name, bits) for name in _LAYOUTS if name not in _YUV for bits in (8, 16)},
    **{name: (name, 8) for name in _YUV},
    **{f"{bits}uc{n}": (name, bits) for n, name in _BY_CHANNELS.items() for bits in (8, 16)},
    "yuv422": ("uyvy", 8),
    "yuv422_yuy2": ("yuyv", 8),
}


class Decoder:
    """For one camera: it remembers how many of 16 bits that camera uses."""

    def __init__(self, bit_depth: int = 0) -> None:
        self._eight_bits = codecs.EightBits(bit_depth)

    def __call__(self, message: Any) -> Bytes:
        data = np.frombuffer(message.data, np.uint8)
        if hasattr(message, "format"):
            pixels, layout = _decompressed(data, message.format.lower())
        else:
            pixels, layout = _viewed(data, message)
        if layout.startswith("bayer") and min(pixels.shape[:2]) < 3:
            raise InputError("a Bayer image must be at least 3 x 3")
        eight, conversion = self._eight_bits(at_least_two_pixels(pixels)), _LAYOUTS[layout][1]
        rgb = eight if conversion is None else cv2.cvtColor(eight, conversion)
        return np.ascontiguousarray(rgb[:, : pixels.shape[1]])


def _viewed(data: Bytes, message: Any) -> tuple[Floats, str]:
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    if message.encoding.lower() not in ENCODINGS:
        raise InputError(f"unknown encoding {message.encoding!r}")
    layout, bits = ENCODINGS[message.encoding.lower()]
    planar = layout.startswith("nv")
    if layout in _YUV and (width % 2 or (planar and height % 2)):
        raise InputError(f"{message.encoding} cannot have the odd size {width} x {height}")
    channels = _LAYOUTS[layout][0]
    rows, row_bytes = height * 3 // 2 if planar else height, width * channels * bits // 8
    if planar and rows * step > len(data) >= height * step:
        step = step * 2 // 3  # some drivers make step * height the size of both planes
    if step < row_bytes:
        raise InputError(
            f"step is {message.step}, but a row of {width} "
            f"{message.encoding} pixels has {row_bytes} bytes"
        )
    if len(data) < (rows - 1) * step + row_bytes:
        raise InputError(f"the frame is short: {len(data)} bytes, where {rows * step} are needed")
    stored = np.dtype(f"{'>' if message.is_bigendian else '<'}u{bits // 8}")
    strides = step, channels * stored.itemsize, stored.itemsize
    pixels = np.ndarray((rows, width, channels), stored, data, strides=strides)
    # The copy also aligns the rows: OpenCV misreads 16-bit rows with an odd step.
    return pixels if bits == 8 else pixels.astype(np.uint16), layout


def _decompressed(data: Bytes, description: str) -> tuple[Floats, str]:
    """The description is `jpeg`, or `<camera's encoding>; jpeg compressed <encoding inside>`."""
    if re.search("depth|h26|hevc|theora|zstd", description):
        raise InputError(f"compressed format {description!r} is not a JPEG or PNG camera image")
    pixels = codecs.decode(data)
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    original, _, compressed = (part.strip() for part in description.partition(";"))
    layout = ENCODINGS.get(original, ("", 0))[0]
    if channels == 1 and layout.startswith("bayer") and "mono" not in compressed:
        return pixels, layout
    # image_transport hands OpenCV the encoding that it names last, whatever order that has.
    inside = ENCODINGS.get(compressed.rpartition(" ")[2], ("", 0))[0]
    swapped = inside in ("rgb", "rgba") and len(inside) == channels
    return pixels, inside if swapped else _BY_CHANNELS[channels]
