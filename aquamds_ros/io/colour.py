"""Video frames to 8-bit RGB and back: the YUV matrix, its range, and high dynamic range."""

from functools import cache
from typing import Any

import av
import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of

# Code points of ITU-T H.273. FFmpeg's scaler numbers its matrices in the same way.
BT709, _BT601, _BT2020 = 1, 5, 9
_PQ, _HLG = 16, 18
_MATRICES = {1: BT709, 4: 4, 5: _BT601, 6: _BT601, 7: 7, 9: _BT2020, 10: _BT2020}
_HD = (1280, 577)  # players take an untagged frame this wide or this high for BT.709

_BT709_FROM_BT2020 = np.array(  # linear light, ITU-R BT.2087
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_PQ_WHITE, _HLG_WHITE = 203 / 10_000, 0.265  # diffuse white in linear light, ITU-R BT.2408
_GAMMA = 2.4  # of a standard-range display, ITU-R BT.1886
_KNEE = 0.75  # of diffuse white; brighter light is rolled off, so that lamps keep their detail
_BRIGHTEST = 4  # times diffuse white; the roll-off has reached 254 there
_STRIP_PIXELS = 100_000  # few enough for the floats to stay in the cache

_LUMA = np.array([0.2126, 0.7152, 0.0722])
_YUV_FROM_RGB = np.array(
    [
        [*_LUMA * 219 / 255, 16],
        [*((0, 0, 1) - _LUMA) / (1 - _LUMA[2]) * 112 / 255, 128],
        [*((1, 0, 0) - _LUMA) / (1 - _LUMA[0]) * 112 / 255, 128],
    ]
)


def rgb_of(frame: av.VideoFrame, transfer: int = 0) -> Bytes:
    """`transfer` is the stream's `color_trc`, which older PyAV does not give for a frame."""
    transfer = getattr(frame, "color_trc", transfer)
    if transfer in (_PQ, _HLG):
        return _tone_mapped(_converted(frame, "rgb48le", _BT2020), transfer)
    # Motion JPEG is BT.601 at any size, and its decoder says so.
    high_definition = frame.width >= _HD[0] or frame.height >= _HD[1]
    return _converted(frame, "rgb24", BT709 if high_definition else _BT601)


def _converted(frame: av.VideoFrame, pixel_format: str, untagged: int) -> Floats:
    matrix = _MATRICES.get(frame.colorspace, untagged)
    # PyAV before 17 applies a matrix and a range only if the target's differ. RGB has no matrix.
    converted = frame.reformat(
        format=pixel_format,
        src_colorspace=matrix,
        dst_colorspace=_BT601 if matrix == BT709 else BT709,
        src_color_range=frame.color_range,
    )
    return np.ascontiguousarray(converted.to_ndarray())


@cache
def _linear_light(transfer: int) -> Floats:
    """For each 16-bit code, in units of diffuse white (ITU-R BT.2100)."""
    code = np.linspace(0, 1, 2**16)
    if transfer == _HLG:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return (np.where(code <= 0.5, code**2 / 3, upper) / _HLG_WHITE).astype(np.float32)
    root = code ** (1 / 78.84375)
    light = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return (light / _PQ_WHITE).astype(np.float32)


@cache
def _display_codes() -> Bytes:
    """For 2 ** 16 steps in the square root of light, which spends them on the shadows."""
    light = np.linspace(0, 1, 2**16) ** 2 * _BRIGHTEST
    excess = (light - _KNEE).clip(0) / (1 - _KNEE)
    shown = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
    return np.rint(255 * shown ** (1 / _GAMMA)).astype(np.uint8)


def _tone_mapped(codes: Floats, transfer: int) -> Bytes:
    rgb = np.empty(codes.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // codes.shape[1])
    for strip in (slice(top, top + rows) for top in range(0, len(codes), rows)):
        light = cv2.transform(_linear_light(transfer).take(codes[strip]), _BT709_FROM_BT2020)
        steps = cv2.sqrt(light.clip(0, _BRIGHTEST)) * ((2**16 - 1) / _BRIGHTEST**0.5)
        _display_codes().take(steps.astype(np.uint16), out=rgb[strip], mode="clip")
    return rgb


def bt709_frame(rgb: Bytes) -> av.VideoFrame:
    """Limited-range 4:2:0 of an image with even sides, in half the time of FFmpeg's scaler."""
    width, height = size_of(rgb)
    half = cv2.resize(rgb, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    luma = cv2.extractChannel(cv2.transform(rgb, _YUV_FROM_RGB), 0)
    _, blue, red = cv2.split(cv2.transform(half, _YUV_FROM_RGB))
    planes: Any = np.concatenate([plane.ravel() for plane in (luma, blue, red)])
    return av.VideoFrame.from_ndarray(planes.reshape(-1, width), "yuv420p")
