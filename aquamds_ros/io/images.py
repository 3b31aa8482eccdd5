"""Finding, reading and writing image files."""

import re
from collections import Counter
from pathlib import Path

import cv2

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.files import atomic
from aquamds_ros.io import codecs

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm"}
_SHEETS = ("contact_sheet.jpg", "selection.jpg")  # our own overviews of a folder
# `N.depth.png` beside `N.jpg` is a map of that image, not an image of its own.
_MAP = re.compile(r"(.+)\.(depth|normals|water|clean|zoe|label-[\w-]+(\.normals)?)", re.IGNORECASE)


def natural_order(path: Path) -> list[list[int | str]]:
    """Sorts frame2 before frame10."""
    return [
        [int(run) if index % 2 else run for index, run in enumerate(re.split(r"(\d+)", part))]
        for part in (*(part.casefold() for part in (*path.parent.parts, path.stem)), path.name)
    ]


def find_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """Files at any depth, as paths relative to the folder, leaving out hidden ones."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = (
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in suffixes
    )
    shown = (path for path in found if not any(part.startswith(".") for part in path.parts))
    return sorted((path for path in shown if not (folder / path).is_dir()), key=natural_order)


def find_images(folder: Path) -> dict[str, Path]:
    """Images in order, by a name that is unique and keeps subfolders.

    The name drops the suffix, unless that would confuse `a.jpg` with `a.png`.
    """
    stems = {path: path.with_suffix("").as_posix() for path in find_files(folder, SUFFIXES)}
    uses = Counter(stem.casefold() for stem in stems.values())
    whole = {path.as_posix().casefold() for path in stems}
    images = {}
    for path, stem in stems.items():
        match = _MAP.fullmatch(stem.casefold())
        if path.name not in _SHEETS and not (match and (match[1] in uses or match[1] in whole)):
            unique = uses[stem.casefold()] == 1 and stem.casefold() not in whole
            images[stem if unique else path.as_posix()] = folder / path
    if not images:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))})")
    return images


def read_image(path: Path) -> Bytes:
    """Upright 8-bit RGB."""
    with about(path):
        pixels = codecs.decode(path.read_bytes(), codecs.UPRIGHT_COLOUR)
        return cv2.cvtColor(codecs.EightBits()(pixels), cv2.COLOR_BGR2RGB)


def read_map(path: Path) -> Floats:
    """The stored values, at their own bit depth; three channels come in the file's order."""
    with about(path):
        values = codecs.decode(path.read_bytes())
    return values if values.ndim == 2 else values[..., 2::-1]


def write_image(path: Path, pixels: Floats) -> None:
    with atomic(path) as partial:
        partial.write_bytes(codecs.encode(pixels, path.suffix).data)
