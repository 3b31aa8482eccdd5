"""Writes a photo with the EXIF, XMP and colour profile of the one that it was made from."""

import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.files import atomic
from aquamds_ros.io.images import exif_of, open_header, write_image

_TAG, _IFD = ExifTags.Base, ExifTags.IFD
# The rest of the first directory says how the original's pixels were stored.
_DESCRIPTIVE = (
    *(_TAG.ImageDescription, _TAG.Make, _TAG.Model, _TAG.Software, _TAG.DateTime, _TAG.Artist),
    *(_TAG.Copyright, _TAG.XResolution, _TAG.YResolution, _TAG.ResolutionUnit, _TAG.Rating),
    *(_TAG.HostComputer, _TAG.DocumentName, _TAG.XPTitle, _TAG.XPComment, _TAG.XPAuthor),
    *(_TAG.XPKeywords, _TAG.XPSubject),
)
_JPEG_SEGMENT = 65_500  # bytes that EXIF and XMP can each have
_XMP_ORIENTATION = re.compile(rb"(tiff:Orientation(?:=[\"']|>))\d")
_PROFILE_SPACE = slice(16, 20)  # in an ICC header


def write_photo(path: Path, rgb: Bytes, original: Path, quality: int) -> None:
    """As PNG or JPEG, by the suffix. `rgb` is upright, and the copy's tags say so."""
    with open_header(original) as image:
        exif, xmp, profile = _exif(image, rgb), image.info.get("xmp"), image.info.get("icc_profile")
    options: dict[str, Any] = {"exif": exif} if exif else {}
    if profile and profile[_PROFILE_SPACE] == b"RGB ":
        options["icc_profile"] = profile
    if isinstance(xmp, bytes) and 0 < len(xmp) <= _JPEG_SEGMENT:
        options["xmp"] = _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + options["xmp"])
    if not options:
        write_image(path, rgb, quality)  # OpenCV is quicker
        return
    with atomic(path) as partial:
        Image.fromarray(rgb).save(partial, quality=quality, compress_type=zlib.Z_RLE, **options)


def _exif(image: Image.Image, rgb: Bytes) -> bytes:
    """Without the thumbnail, which shows the photo as it was."""
    original, copy = exif_of(image), Image.Exif()
    copy.update(_writable({tag: original[tag] for tag in _DESCRIPTIVE if tag in original}))
    if place := _writable(original.get_ifd(_IFD.GPSInfo), _IFD.GPSInfo):
        copy[_IFD.GPSInfo] = place
    if camera := _writable(original.get_ifd(_IFD.Exif), _IFD.Exif):
        if _IFD.Interop in camera:
            camera[_IFD.Interop] = _writable(original.get_ifd(_IFD.Interop), _IFD.Interop)
        camera[_TAG.ExifImageWidth], camera[_TAG.ExifImageHeight] = size_of(rgb)
        copy[_IFD.Exif] = camera
    if not copy:
        return b""
    copy[_TAG.Orientation] = 1
    if len(copy.tobytes()) > _JPEG_SEGMENT:
        camera.pop(_TAG.MakerNote, None)
    data = copy.tobytes()
    return data if len(data) <= _JPEG_SEGMENT else b""


def _writable(tags: dict[int, Any], group: int | None = None) -> dict[int, Any]:
    """Cameras write tags that break their own types, and Pillow would refuse them all for one."""
    kept = {}
    for tag, value in tags.items():
        trial = TiffImagePlugin.ImageFileDirectory_v2(group=group)
        with suppress(struct.error, TypeError, ValueError, AttributeError):
            trial[tag] = value
            trial.tobytes()
            kept[tag] = value
    return kept
