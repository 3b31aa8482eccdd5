"""CameraInfo and camera YAML files to a Camera."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Size
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.files import read_yaml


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
    """A file from camera_calibration, as an object with CameraInfo's fields."""
    record = read_yaml(path)
    with about(path):
        try:
            info = SimpleNamespace(
                width=int(record["image_width"]),
                height=int(record["image_height"]),
                distortion_model=record.get("distortion_model", "plumb_bob"),
                k=record["camera_matrix"]["data"],
                d=record.get("distortion_coefficients", {}).get("data", []),
                p=record.get("projection_matrix", record["camera_matrix"])["data"],
                binning_x=0,
                binning_y=0,
                roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
            )
            camera_of(info)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            fault = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"not a usable ROS camera calibration: {fault}") from error
    return info
