"""Photos as cameras and scanners save them, in and out."""

import struct
import tracemalloc

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from aquamds_ros import AquaError
from aquamds_ros.io.codecs import EightBits
from aquamds_ros.io.images import read_image
from aquamds_ros.io.photos import write_photo
from aquamds_ros.io.sources import Selection
from aquamds_ros.replay.inputs import open_source
from support.synthetic import small

TAG, IFD = ExifTags.Base, ExifTags.IFD
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6" Camera:Yaw="12.5"/></x:xmpmeta>'


@pytest.fixture
def rgb(dive):
    return small(dive[0], (61, 47))


def difference(first, second):
    return np.abs(np.asarray(first, int) - second)


def tiff_header(width, height, more=()):
    tags = {256: width, 257: height, 258: 8, 262: 1, 273: 200, 279: width * height, **dict(more)}
    entries = b"".join(
        struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items())
    )
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("suffix", ["png", "tiff", "jpg", "webp"])
def test_every_exif_orientation_is_followed(tmp_path, rgb, suffix):
    exact = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(suffix, {})
    for orientation in range(1, 9):
        image = Image.fromarray(rgb)
        image.getexif()[TAG.Orientation] = orientation
        image.save(path := tmp_path / f"a.{suffix}", exif=image.getexif(), **exact)
        assert difference(ImageOps.exif_transpose(image), read_image(path)).max() <= 4, orientation


def test_bit_depth_alpha_and_a_missing_end_marker_do_not_change_a_photo(tmp_path, rgb):
    Image.fromarray(rgb).convert("RGBA").save(tmp_path / "alpha.png")
    cv2.imwrite(str(tmp_path / "deep.tif"), rgb[..., ::-1] * np.uint16(257))
    cv2.imwrite(str(tmp_path / "twelve.png"), rgb[..., ::-1].astype(np.uint16) * 16)
    Image.fromarray(rgb).save(jpeg := tmp_path / "open.jpg", quality=100, subsampling=0)
    jpeg.write_bytes(jpeg.read_bytes()[:-2])
    for path in tmp_path.iterdir():
        assert difference(read_image(path), rgb).max() <= 4, path.name
    jpeg.write_bytes(jpeg.read_bytes()[:-500])
    with pytest.raises(AquaError, match="cut short"):
        read_image(jpeg)


def test_hot_pixels_overlays_and_a_garbled_frame_do_not_darken_twelve_bits():
    eight_bits, frame = EightBits(), np.full((100, 100), 2048, np.uint16)
    marked = frame.copy()
    marked[0, :3], marked[90:] = (65535, 40_000, 5000), 65535
    assert [eight_bits(f)[50, 50] for f in (frame, marked, frame)] == [128] * 3
    eight_bits(np.random.default_rng(0).integers(0, 2**16, frame.shape, np.uint16))
    assert [eight_bits(frame)[50, 50] for _ in range(3)][-1] == 128
    assert [eight_bits(f)[50, 50] for f in [frame * 16] * 3 + [frame] * 5] == [128] * 3 + [8] * 5


def test_a_tiled_heic_is_read_whole_whatever_its_name(tmp_path, dive, monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64, raising=False)
    rgb = small(dive[0], (128, 128))
    pillow_heif.from_pillow(Image.fromarray(rgb)).save(tmp_path / "a.heic", quality=90)
    hidden = (tmp_path / "a.heic").read_bytes()
    shown = hidden.replace(b"infe\2\0\0\1", b"infe\2\0\0\0")  # as some writers leave the tiles
    assert b"grid" in hidden and shown != hidden
    for name, data in (("a.HEIC", shown), ("renamed.jpg", hidden), ("no suffix", hidden)):
        (tmp_path / name).write_bytes(data)
        (frame,) = open_source(tmp_path / name).events(Selection())
        assert difference(frame.rgb, rgb).mean() < 3


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.heic"])
def test_later_pages_are_read(tmp_path, rgb, name):
    pillow_heif.register_heif_opener()
    pages = [rgb, rgb[::-1], 255 - rgb]
    first, *later = map(Image.fromarray, pages)
    first.save(tmp_path / name, save_all=True, append_images=later)
    frames = list(open_source(tmp_path).events(Selection()))
    assert [frame.name for frame in frames] == ["a", "a.page2", "a.page3"]
    assert all(difference(f.rgb, page).mean() < 8 for f, page in zip(frames, pages, strict=True))


@pytest.mark.parametrize(
    ("name", "tags", "cause"),
    [
        ("a.gpr", {}, "raw file"),
        ("a.tif", {TAG.DNGVersion: 1}, "raw file"),
        ("a.tif", {TAG.BitsPerSample: 32, TAG.SampleFormat: 3}, "32-bit floating-point"),
        ("a.tif", {TAG.BitsPerSample: 16, TAG.SampleFormat: 2}, "16-bit signed"),
    ],
)
def test_what_is_whole_but_no_photo_is_called_what_it_is(aquamds, tmp_path, name, tags, cause):
    (tmp_path / name).write_bytes(tiff_header(8, 8, tags) + bytes(500))
    printed = aquamds("run", tmp_path / name, "-o", tmp_path / "out", status=1).err
    assert cause in printed and "damaged" not in printed


def test_an_oversized_image_is_refused_without_being_read(tmp_path):
    with (tmp_path / "a.tif").open("wb") as file:
        file.write(tiff_header(9000, 9000))
        file.truncate(9000 * 9000 + 200)
    source = open_source(tmp_path)
    tracemalloc.start()
    (refusal,) = source.events(Selection())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "9000 x 9000" in str(refusal) and peak < 10e6


@pytest.mark.parametrize("target", ["png", "jpg"])
@pytest.mark.parametrize("source", ["jpg", "png", "heic"])
def test_exif_xmp_and_the_colour_profile_are_kept(tmp_path, rgb, source, target):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif.update(
        {TAG.Make: "GoPro", TAG.Orientation: 6, IFD.GPSInfo: {1: "S", 2: (17.0, 30.0, 0.0)}}
    )
    exif[IFD.Exif] = {TAG.FocalLength: 3.0, TAG.DateTimeOriginal: "2021:03:04 05:06:07"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    original = tmp_path / f"in.{source}"
    Image.fromarray(rgb).save(original, exif=exif.tobytes(), icc_profile=profile, xmp=XMP)
    upright = read_image(original)
    write_photo(tmp_path / f"out.{target}", upright, original, 95)
    with Image.open(tmp_path / f"out.{target}") as copy:
        kept = copy.getexif()
        assert (kept[TAG.Make], kept[TAG.Orientation], copy.size) == ("GoPro", 1, (47, 61))
        assert kept.get_ifd(IFD.GPSInfo) == exif[IFD.GPSInfo]
        assert kept.get_ifd(IFD.Exif).items() >= exif[IFD.Exif].items()
        assert copy.info["icc_profile"] == profile
        assert source == "png" or b'Camera:Yaw="12.5"' in copy.info["xmp"]
    assert difference(read_image(tmp_path / f"out.{target}"), upright).mean() < 5


def test_broken_exif_does_not_cost_the_photo(aquamds, tmp_path, rgb):
    (tmp_path / "in").mkdir()
    wrong_type = struct.pack("<IHHHI4sI", 8, 1, TAG.XResolution, 2, 4, b"abc\0", 0)
    for number, exif in enumerate((b"junk", b"II*\0\xff\xff\0\0", b"II*\0" + wrong_type)):
        Image.fromarray(rgb).save(tmp_path / f"in/{number}.jpg", exif=b"Exif\0\0" + exif)
    aquamds("run", tmp_path / "in", "-o", tmp_path / "out", "--jpeg", "--outputs=enhanced")
    assert [read_image(path).shape for path in tmp_path.glob("out/enhanced/*.jpg")] == [
        rgb.shape
    ] * 3
