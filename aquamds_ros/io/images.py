"""Finding, reading and writing image files."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.files import atomic
from aquamds_ros.core.images import check_size
from aquamds_ros.io import codecs
from aquamds_ros.io.folders import find_files, is_companion, unique_names

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm"} | {
    *(".jfif", ".jpe", ".pnm", ".heic", ".heif", ".hif", ".avif")
}
RAW_SUFFIXES = {".gpr", ".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".orf", ".rw2"} | {
    *(".raf", ".pef", ".srw", ".raw", ".iiq", ".3fr", ".braw", ".r3d")
}
RAW = "it is a camera's raw file; develop it to JPEG, TIFF or video first"
_COLOUR = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION  # drops alpha
_TAG = ExifTags.Base
_PREVIEW = 0b101  # in a TIFF page's NewSubfileType: a smaller copy or a mask of another page
# For each EXIF orientation: whether to mirror, then the quarter turns counter-clockwise.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def find_images(folder: Path) -> dict[str, Path]:
    """Images in order, by a name that is unique and keeps subfolders."""
    paths = find_files(folder, SUFFIXES)
    is_ours = is_companion(paths)
    images = {
        name: folder / path for name, path in unique_names(paths).items() if not is_ours(path)
    }
    if not images:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))})")
    return images


@contextmanager
def open_header(path: Path) -> Iterator[Image.Image]:
    """The image as Pillow opens it, with no pixel read yet. Errors name the file."""
    with about(path), path.open("rb") as file:
        if path.suffix.lower() in RAW_SUFFIXES:
            raise InputError(RAW)
        start, formats = file.read(8), list(codecs.FORMATS)
        if start[:2] in (b"II", b"MM"):
            _check_tiff(file)
        elif start[4:] == b"ftyp":
            import pillow_heif

            pillow_heif.register_heif_opener()
            Image.init()
            formats += [name for name in ("AVIF", "HEIF") if name in Image.OPEN]
        with codecs.header_of(file, formats) as image:
            yield image


def is_image(path: Path) -> bool:
    """By its content."""
    with suppress(InputError, OSError), open_header(path):
        return True
    return False


def _check_tiff(file: BinaryIO) -> None:
    """Say what a TIFF is that is whole, and yet no photo."""
    file.seek(0)
    head = file.read(16)
    try:
        tags = TiffImagePlugin.ImageFileDirectory_v2(head if head[2:3] == b"+" else head[:8])
        file.seek(tags.next)
        tags.load(file)
    except (SyntaxError, struct.error, OSError, ValueError):
        return
    if _TAG.DNGVersion in tags:
        raise InputError(RAW)
    bits, form = (np.ravel(tags.get(tag, 1))[0] for tag in (_TAG.BitsPerSample, _TAG.SampleFormat))
    if form != 1 or bits > 16:
        kind = {2: "signed", 3: "floating-point"}.get(form, "unsigned")
        raise InputError(
            f"it holds {bits}-bit {kind} values, as a depth or elevation map does; "
            "a photo has 8 or 16 unsigned bits"
        )


def pages_of(path: Path) -> list[int]:
    """The numbers of a file's images, with the main one as 0. Previews and tiles are left out."""
    with open_header(path) as image, _decoding():
        if image.format == "MPO":  # a JPEG with its previews and gain maps
            return [0]
        pages, main, tiling = [0], image.tell(), image.info.get("tiling", {})
        for page in range(1, getattr(image, "n_frames", 1)):
            if image.format in ("TIFF", "HEIF"):
                _seek(image, main + page)
            is_preview = getattr(image, "tag_v2", {}).get(_TAG.NewSubfileType, 0) & _PREVIEW
            if not is_preview and image.size != (
                tiling.get("tile_width"),
                tiling.get("tile_height"),
            ):
                pages.append(page)
        return pages


def _seek(image: Any, number: int) -> None:
    """A HEIF file opens at its main image, which need not be the first."""
    image.seek(number % image.n_frames if image.format == "HEIF" else number)


@contextmanager
def _decoding() -> Iterator[None]:
    """Pillow and libheif report damage as any of these."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, EOFError, SyntaxError, RuntimeError) as error:
        raise InputError(f"{codecs.DAMAGED} ({str(error).strip()})") from error


def read_image(path: Path, bit_depth: int = 0, page: int = 0) -> Bytes:
    """Upright 8-bit RGB."""
    with open_header(path) as image, _decoding():
        _seek(image, image.tell() + page)
        check_size(*image.size)
        if image.format == "TIFF":
            pixels, orientation = _tiff_page(path, image), 1  # OpenCV always turns a TIFF
        elif page or image.format in ("HEIF", "AVIF") or image.info.get("loop") is not None:
            pixels, orientation = np.asarray(image.convert("RGB"))[..., ::-1], orientation_of(image)
        else:
            pixels, orientation = codecs.decode(path.read_bytes(), _COLOUR), orientation_of(image)
        rgb = cv2.cvtColor(codecs.EightBits(bit_depth)(pixels), cv2.COLOR_BGR2RGB)
    return turned(rgb, *_UPRIGHT.get(orientation, (0, 0)))


def exif_of(image: Image.Image) -> Image.Exif:
    """Empty if it is broken, which is no reason to lose the photo."""
    with suppress(SyntaxError, struct.error, ValueError, OSError):
        return Image.Image.getexif(image)  # a PNG's own method would first decode every pixel
    return Image.Exif()


def orientation_of(image: Image.Image) -> int:
    return exif_of(image).get(_TAG.Orientation, 1)


def turned(rgb: Bytes, mirrored: int, quarter_turns: int) -> Bytes:
    """Mirrored left to right, and then turned counter-clockwise."""
    rgb = cv2.flip(rgb, 1) if mirrored else rgb
    turns = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
    return cv2.rotate(rgb, turns[quarter_turns % 4 - 1]) if quarter_turns % 4 else rgb


def _tiff_page(path: Path, image: Any) -> Floats:
    """Pillow has no 16-bit colour, and OpenCV decodes the first page: so make this the first."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    order, big = "<" if data[:2] == b"II" else ">", b"+" in data[2:4]
    struct.pack_into(order + ("Q" if big else "I"), data, 8 if big else 4, image.tag_v2.offset)
    return codecs.decode_checked(np.frombuffer(data, np.uint8), _COLOUR)


def read_map(path: Path) -> Floats:
    """The stored values, at their own bit depth; three channels come in the file's order."""
    with about(path):
        values = codecs.decode(path.read_bytes())
    return values if values.ndim == 2 else values[..., 2::-1]


def write_image(path: Path, pixels: Floats, quality: int = 92) -> None:
    with atomic(path) as partial:
        partial.write_bytes(codecs.encode(pixels, path.suffix, quality).data)
