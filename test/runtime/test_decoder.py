import io
import struct
import zlib
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aquamds_ros import AquaError
from aquamds_ros.ros.images import ENCODINGS, Decoder

BAYER = ("rggb", "bggr", "gbrg", "grbg")
ramp = np.linspace(0, 1, 48)
SMOOTH = np.dstack(
    [
        200 - 60 * ramp + 0 * ramp[:, None],
        60 + 70 * ramp[:, None] + 0 * ramp,
        30 + 40 * ramp * ramp[:, None],
    ]
).astype(np.uint8)


def raw(values, encoding, padding=0, big_endian=False, height=None):
    rows = np.ascontiguousarray(
        values.astype(values.dtype.newbyteorder(">" if big_endian else "<"))
    )
    rows = np.pad(
        rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=171
    )
    return SimpleNamespace(
        width=values.shape[1],
        height=height or len(rows),
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def mosaic(rgb, pattern):
    """Sampled as the pattern's name reads, with no help from OpenCV."""
    sampled = np.empty(rgb.shape[:2], rgb.dtype)
    for index, letter in enumerate(pattern):
        where = np.s_[index // 2 :: 2, index % 2 :: 2]
        sampled[where] = rgb[..., "rgb".index(letter)][where]
    return sampled


def compressed(pixels, description, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, quality=98)
    return SimpleNamespace(format=description, data=file.getvalue())


def difference(first, second):
    return np.abs(first.astype(int) - second)[2:-2, 2:-2].max()


@given(
    st.sampled_from(["rgb", "bgr", "rgba", "bgra", "mono"]),
    st.sampled_from([8, 10, 12, 16]),
    st.integers(1, 20),
    st.integers(1, 20),
    st.integers(0, 7),
    st.booleans(),
)
def test_plain_encodings_round_trip(order, bits, width, height, padding, big_endian):
    rgba = np.random.default_rng(width).integers(0, 256, (height, width, 4), np.uint8)
    rgba[0, 0] = 255
    channels = [0] if order == "mono" else ["rgba".index(letter) for letter in order]
    values = np.rint(rgba[..., channels] * ((2**bits - 1) / 255)).astype(
        np.uint8 if bits == 8 else np.uint16
    )
    decoded = Decoder()(raw(values, f"{order}{8 * values.itemsize}", padding, big_endian))
    assert np.array_equal(decoded, rgba[..., [0, 0, 0] if order == "mono" else [0, 1, 2]])


def test_a_dark_frame_does_not_change_the_bit_depth():
    decode = Decoder()
    decode(raw(np.full((2, 2), 4095, np.uint16), "mono16"))
    assert decode(raw(np.full((2, 2), 800, np.uint16), "mono16")).max() == 50
    assert Decoder(bit_depth=14)(raw(np.full((2, 2), 800, np.uint16), "mono16")).max() == 12


@pytest.mark.parametrize("pattern", BAYER)
def test_bayer_raw_and_compressed(pattern):
    sampled = mosaic(SMOOTH, pattern)
    for message in (
        raw(sampled, f"bayer_{pattern}8", 3),
        raw(sampled * np.uint16(257), f"bayer_{pattern}16", 1, True),
        compressed(sampled, f"bayer_{pattern}8; jpeg compressed ", "JPEG"),
        compressed(
            sampled * np.uint16(257), f"bayer_{pattern}16; png compressed bayer_{pattern}16"
        ),
    ):
        assert difference(Decoder()(message), SMOOTH) <= 4


@pytest.mark.parametrize(
    ("encoding", "ffmpeg"),
    [
        ("yuv422", "uyvy422"),
        ("uyvy", "uyvy422"),
        ("yuv422_yuy2", "yuyv422"),
        ("yuyv", "yuyv422"),
        ("nv12", "nv12"),
        ("nv21", "nv21"),
    ],
)
def test_yuv_as_ffmpeg_makes_it(encoding, ffmpeg):
    frame = av.VideoFrame.from_ndarray(SMOOTH, "rgb24").reformat(format=ffmpeg)
    row = 48 if encoding.startswith("nv") else 96
    rows = np.vstack(
        [
            np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, :row]
            for plane in frame.planes
        ]
    )
    assert (
        difference(Decoder()(raw(rows.reshape(len(rows), 48, -1), encoding, 4, height=48)), SMOOTH)
        <= 5
    )


@pytest.mark.parametrize(
    ("description", "kind"),
    [
        ("jpeg", "JPEG"),
        ("JPG", "JPEG"),
        ("", "JPEG"),
        ("png", "PNG"),
        ("rgb8; jpeg compressed bgr8", "JPEG"),
        ("yuv422; jpeg compressed bgr8", "JPEG"),
        ("bayer_rggb8; png compressed bgr8", "PNG"),
    ],
)
def test_compressed_format_strings(description, kind):
    assert difference(Decoder()(compressed(SMOOTH, description, kind)), SMOOTH) <= 4


def test_a_file_that_holds_rgb_in_opencvs_place_for_bgr():
    data = cv2.imencode(".png", SMOOTH)[1]
    assert np.array_equal(
        Decoder()(SimpleNamespace(format="rgb8; png compressed rgb8", data=data)), SMOOTH
    )


@pytest.mark.parametrize(
    "encoding", ["bgr8", "bgra8", "mono8", *(f"bayer_{pattern}8" for pattern in BAYER)]
)
@pytest.mark.parametrize("library", ["cv_bridge", "rosbags.image"])
def test_against_other_decoders(encoding, library):
    module = pytest.importorskip(library)
    channels = {"bgr8": 3, "bgra8": 4}.get(encoding, 1)
    message = raw(np.random.default_rng(0).integers(0, 256, (8, 10, channels), np.uint8), encoding)
    convert = module.CvBridge().imgmsg_to_cv2 if library == "cv_bridge" else module.image_to_cvimage
    assert np.array_equal(Decoder()(message), convert(message, "rgb8"))


@given(
    st.sampled_from([*ENCODINGS, "32FC1"]),
    *[st.integers(0, 12) | st.just(2**32 - 1)] * 2,
    st.integers(0, 100),
    st.integers(0, 1500),
)
def test_any_header_gives_an_image_or_a_clear_error(encoding, width, height, step, length):
    message = SimpleNamespace(
        width=width, height=height, encoding=encoding, is_bigendian=0, step=step, data=bytes(length)
    )
    try:
        assert Decoder()(message).shape == (height, width, 3)
    except AquaError as error:
        assert str(error)


@given(st.sampled_from(["JPEG", "PNG"]), st.floats(0, 0.95))
def test_an_image_that_is_cut_short_is_refused(kind, share):
    message = compressed(SMOOTH, kind, kind)
    message.data = message.data[: int(len(message.data) * share)]
    with pytest.raises(AquaError):
        Decoder()(message)


@pytest.mark.parametrize("side", [9000, 60_000])
def test_an_absurd_header_is_refused_before_decoding(side):
    message = compressed(SMOOTH, "png")
    header = b"IHDR" + struct.pack(">II", side, side) + message.data[24:29]
    message.data = (
        message.data[:12] + header + struct.pack(">I", zlib.crc32(header)) + message.data[33:]
    )
    with pytest.raises(AquaError, match="the limit is"):
        Decoder()(message)
