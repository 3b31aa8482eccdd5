"""Crops, mirrors and turns that keep a frame's geometry true."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_synthesis.draws import Rng, log_uniform
from aquamds_training.data.samples import Sample

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_UNKNOWN_FOCAL = (0.55, 1.25)  # times the assumed


class Crop(NamedTuple):
    image: Bytes
    depth: Floats
    camera: Camera
    normals: Floats | None  # a teacher's
    pose: Floats


def draw_crop(
    rng: Rng, frame: Sample, size: Size, turned: float, zoom: float = 0.45, close_up: bool = False
) -> Crop:
    """Most of the frame, stretched to `size` as the pipeline stretches any camera's image.

    A `close_up` is instead a small part, with the photo's own pixels or somewhat magnified.
    """
    turns = int(rng.choice([1, 3, 2], p=(0.45, 0.45, 0.1))) if rng.random() < turned else 0
    camera = frame.camera
    if close_up:
        step = log_uniform(rng, 0.45, 1.1)
        width, height = min(size[0] * step, camera.width), min(size[1] * step, camera.height)
    else:
        aspect = log_uniform(rng, 1.15, 1.85)
        width = min(camera.width, camera.height * aspect) * (1 - zoom * rng.random() ** 1.5)
        height = width / aspect
    left, top = rng.uniform(0, (camera.width - width, camera.height - height))
    upright = size[::-1] if turns % 2 else size

    def cut(values: Floats, interpolation: int) -> Floats:
        x, y = values.shape[1] / camera.width, values.shape[0] / camera.height
        step_x, step_y = width * x / upright[0], height * y / upright[1]
        affine = np.array(
            [[step_x, 0, left * x + step_x / 2 - 0.5], [0, step_y, top * y + step_y / 2 - 0.5]]
        )
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, affine, upright, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    # Interpolated inverse depth keeps planes flat, where the nearest pixel would make steps.
    nearest = cut(frame.depth, cv2.INTER_NEAREST)
    with np.errstate(all="ignore"):
        smooth = 1 / cut(1 / frame.depth, cv2.INTER_LINEAR)
        depth = np.where(np.abs(smooth / nearest - 1) < 0.05, smooth, nearest)
    image = cut(frame.image, cv2.INTER_LINEAR)

    # Turning and mirroring the image is the same as turning and mirroring the optical frame.
    mirror = -1 if rng.random() < 0.5 else 1
    cos, sin = round(math.cos(turns * math.pi / 2)), round(math.sin(turns * math.pi / 2))
    change = np.array([[mirror * cos, mirror * sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)

    def turn(values: Floats) -> Floats:
        rotated = cv2.rotate(values, _ROTATIONS[turns]) if turns else values
        return cv2.flip(rotated, 1) if mirror < 0 else rotated

    normals = None
    if frame.normals is not None:
        normals = turn(cut(frame.normals, cv2.INTER_LINEAR)) @ change.T
    middle = (
        (left + width / 2 - 0.5 - camera.cx) / camera.fx,
        (top + height / 2 - 0.5 - camera.cy) / camera.fy,
    )
    centre = change[:2, :2] @ middle
    focal = np.array(size) / np.abs(change[:2, :2] @ (width / camera.fx, height / camera.fy))
    if not frame.calibrated:  # any lens would do, so the network must not learn one
        focal *= log_uniform(rng, *_UNKNOWN_FOCAL)
    cropped = Camera(*size, *focal, *((np.array(size) - 1) / 2 - centre * focal))
    pose = frame.pose.astype(np.float32)
    pose[:3, :3] = pose[:3, :3] @ change.T
    return Crop(turn(image), turn(depth), cropped, normals, pose)
