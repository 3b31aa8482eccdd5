"""CameraInfo and calibration files to a Camera."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from aquamds_ros.core.arrays import Floats, Size
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.files import atomic
from aquamds_ros.io.calibration_files import parse_calibration

_LARGEST_FILE = 4 * 2**20  # bytes; OpenCV's sample also stores every corner that it found
_FOCAL_LENGTHS = (0.1, 100)  # over the longer side: from a circular fisheye to a telescope
_MOST_STRETCH = 3  # between fx and fy; one field of interlaced video has 2
_MOST_SKEW = 0.02  # over fx
_LEAST_USABLE = 0.2  # of the image; a circular fisheye on a wide sensor has more


def camera_of(info: Any, rectified: bool = False) -> Camera:
    """The camera of the images as published: after the region of interest and binning."""

    def numbers(name: str) -> list[float]:  # ROS 1 spells these in capitals
        return [float(x) for x in getattr(info, name if hasattr(info, name) else name.upper())]

    matrix = np.reshape(numbers("p" if rectified else "k"), (3, -1))
    if not matrix[0, 0]:
        raise InputError("camera_info is all zeros: the camera is uncalibrated")
    model = {"fisheye": "equidistant"}.get(info.distortion_model, info.distortion_model)
    distortion = () if rectified else tuple(numbers("d"))
    if model == "equidistant" and not rectified:
        distortion = distortion if any(distortion[4:]) else (*distortion, 0, 0, 0, 0)[:4]
    elif not any(distortion) or not model:
        model = "plumb_bob"
    (fx, _, cx), (_, fy, cy) = matrix[:2, :3].tolist()
    camera = Camera(info.width, info.height, fx, fy, cx, cy, distortion, model)
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    x, y = max(info.binning_x, 1), max(info.binning_y, 1)
    whole_bins = width // x * x, height // y * y
    return camera.cropped(roi.x_offset, roi.y_offset, whole_bins).resized((width // x, height // y))


def fitted_to(camera: Camera, size: Size) -> Camera:
    """For an image of the same shape, which is then taken to be the whole view, resized."""
    if abs(size[0] / size[1] * camera.height / camera.width - 1) > 0.01:
        raise InputError(
            f"the calibration is for {camera.width} x {camera.height}, "
            f"but frames are {size[0]} x {size[1]}"
        )
    return camera if size == camera.size else camera.resized(size)


def read_calibration(path: Path) -> Any:
    """A calibration file, as an object with CameraInfo's fields.

    `camchain.yaml:cam1` picks one of a file's several cameras.
    """
    file, name = path, ""
    if not path.exists() and ":" in path.name[1:]:
        stem, _, name = path.name.rpartition(":")
        file = path.with_name(stem)
    if file.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{file} is too large to be a camera calibration")
    with about(f"{file} is not a usable camera calibration"):
        stored = parse_calibration(file, name)
        info = SimpleNamespace(
            width=stored.width,
            height=stored.height,
            distortion_model=stored.model,
            k=stored.matrix,
            d=stored.distortion,
            p=stored.projection,
            binning_x=0,
            binning_y=0,
            roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
        )
        _check_physical(camera_of(info), stored.matrix)
    return info


def read_camera(path: Path, rectified: bool = False) -> Camera:
    return camera_of(read_calibration(path), rectified)


def _check_physical(camera: Camera, matrix: list[float]) -> None:
    width, height = camera.size
    if [matrix[3], *matrix[6:]] != [0, 0, 0, 1]:
        raise InputError(
            "camera_matrix must have the rows fx 0 cx, 0 fy cy and 0 0 1; is it transposed?"
        )
    if not abs(matrix[1]) <= _MOST_SKEW * camera.fx:
        raise InputError(f"camera_matrix has a skew of {matrix[1]:g}, which no sensor has")
    if not _FOCAL_LENGTHS[0] <= camera.fx / max(width, height) <= _FOCAL_LENGTHS[1]:
        raise InputError(
            f"no lens has a focal length of {camera.fx:g} pixels in a {width} x {height} image; "
            "is it in another unit?"
        )
    if not 1 / _MOST_STRETCH <= camera.fx / camera.fy <= _MOST_STRETCH:
        raise InputError(f"the focal lengths, {camera.fx:g} and {camera.fy:g}, differ too much")
    if not (0 < camera.cx < width and 0 < camera.cy < height):
        raise InputError(
            f"the principal point ({camera.cx:g}, {camera.cy:g}) is outside the "
            f"{width} x {height} image; was it calibrated at another size?"
        )
    if (share := camera.usable((32, 24)).mean()) < _LEAST_USABLE:
        raise InputError(
            f"the distortion folds the image over, and leaves {share:.0%} of it usable; "
            f"are the coefficients those of {camera.distortion_model}?"
        )


def write_calibration(path: Path, camera: Camera) -> None:
    """As ROS's camera_calibration writes it."""

    def matrix(values: Floats) -> dict[str, Any]:
        return {"rows": len(values), "cols": values.shape[1], "data": values.ravel().tolist()}

    distortion = np.array([camera.distortion])
    if camera.distortion_model == "plumb_bob":  # ROS's tools expect all five
        distortion = np.pad(distortion, ((0, 0), (0, max(5 - distortion.size, 0))))
    record = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": "camera",
        "camera_matrix": matrix(camera.matrix),
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": matrix(distortion),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(camera.matrix @ np.eye(3, 4)),
    }
    with atomic(path) as partial:
        partial.write_text(yaml.safe_dump(record, sort_keys=False, default_flow_style=None))
