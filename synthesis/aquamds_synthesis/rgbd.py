"""The files that go with an image `N.jpg`: `N.depth.png`, `N.normals.png` and `N.json`."""

import json
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Floats, Mask, Size
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import check_size
from aquamds_ros.io import codecs
from aquamds_ros.io.images import find_files, find_images, read_map, write_image

DEPTH_SUFFIXES = {".png", ".tif", ".tiff", ".npy"}
MILLIMETRE = 1e-3
NOMINAL_DEPTH = 2.5  # metres, given to the median of any depth map that has no unit
_INTRINSICS = ("fx", "fy", "cx", "cy")


def beside(image: Path, ending: str) -> Path:
    return image.with_name(f"{image.stem}.{ending}")


def find_pairs(
    folder: Path, truth: Path | None, role: str = "depth"
) -> dict[str, tuple[Path, Path]]:
    """Images with their maps: `N.<role>.*` beside them, or `N.*` in a `truth` folder."""
    root = truth or folder
    maps = {
        path.with_suffix("").as_posix().casefold(): root / path
        for path in find_files(
            root, DEPTH_SUFFIXES | ({".jpg", ".jpeg"} if role == "clean" else set())
        )
    }
    pairs = {}
    for name, image in find_images(folder).items():
        stem = image.relative_to(folder).with_suffix("").as_posix().casefold()
        found = maps.get(f"{stem}.{role}")
        if truth and not found:
            found = maps.get(stem) or maps.get(f"{stem}_{role}") or maps.get(f"{role}{stem}")
        if found:
            pairs[name] = image, found
    return pairs


def _read_tiff(path: Path) -> Floats:
    """Pillow, which checks other images' headers, does not know 64-bit floats."""
    with about(path):
        try:
            with tifffile.TiffFile(path) as file:
                check_size(file.pages.first.imagewidth, file.pages.first.imagelength)
        except (tifffile.TiffFileError, IndexError) as error:
            raise InputError("it is not a readable TIFF") from error
        return codecs.decode_checked(path.read_bytes())


def read_depth(path: Path, metres_per_level: float = MILLIMETRE) -> Floats:
    """Metres, and NaN where unknown. Floats are metres already."""
    if path.suffix.lower() == ".npy":
        try:
            values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not a NumPy array of numbers") from error
    elif path.suffix.lower() in (".tif", ".tiff"):
        values = _read_tiff(path)
    else:
        values = read_map(path)
    if values.ndim != 2 or values.dtype.kind not in "uif" or values.itemsize == 1:
        raise InputError(
            f"{path}: depth must be one channel of 16-bit or float, "
            f"not {values.shape} {values.dtype}"
        )
    depth = np.array(values, np.float32) * np.float32(
        1 if values.dtype.kind == "f" else metres_per_level
    )
    depth[~np.isfinite(depth) | (depth <= 0)] = np.nan
    return depth


def write_depth(path: Path, depth: Floats) -> None:
    """16-bit millimetres, with 0 for unknown depth and open water."""
    write_image(path, np.where(depth < 65.535, depth * 1000 + 0.5, 0).astype(np.uint16))


def read_water(image: Path, size: Size) -> Mask | None:
    """Open water, from `N.water.png`; None if there is none."""
    path = beside(image, "water.png")
    if not path.exists():
        return None
    return cv2.resize(np.atleast_3d(read_map(path))[..., 0], size) > 127


def read_normals(path: Path) -> Floats:
    """Unit vectors, and zeros where unknown."""
    values = read_map(path)
    normals = values.astype(np.float32) * (2 / np.iinfo(values.dtype).max) - 1
    norm = np.linalg.norm(normals, axis=-1, keepdims=True)
    return np.where(np.abs(norm - 1) < 0.3, normals / np.maximum(norm, 0.1), 0)


def write_normals(path: Path, normals: Floats) -> None:
    """16 bits a channel: -1 is 0, and 1 is 65535."""
    write_image(path, (normals * 32767.5 + 32768).clip(0, 65535).astype(np.uint16))


def filled(depth: Floats, size: Size) -> Floats:
    """Depth at an image's size, with each hole given the nearest known value."""
    holes = np.isnan(depth)
    if holes.all():
        raise InputError("the depth map has no known pixel")
    if holes.any():
        nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)
        depth = depth[tuple(nearest)]
    return cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT)


def intrinsics(camera: Camera) -> dict[str, float]:
    return {key: getattr(camera, key) for key in _INTRINSICS}


def read_camera(image: Path, size: Size) -> Camera:
    """From `N.json` with fx, fy, cx and cy; without that file, the assumed field of view."""
    path = beside(image, "json")
    if not path.exists():
        return Camera.from_field_of_view(*size)
    try:
        record = json.loads(path.read_bytes())
        fx, fy, cx, cy = (float(record[key]) for key in _INTRINSICS)
        return Camera(*size, fx, fy, cx, cy)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} must be JSON with fx, fy, cx and cy: {error}") from error
