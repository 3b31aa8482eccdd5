"""Depth that motion measures in a user's footage, as labels and as something to be judged by."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from aquamds_ros import Camera, VideoPipeline, VideoResult
from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.depth.completion import complete
from aquamds_synthesis import rgbd
from aquamds_synthesis.dataset import write_json
from aquamds_training import labels
from aquamds_training.labelling import Footage
from aquamds_training.teachers.conventions import derived_normals

_LEAD_IN = 90  # frames tracked before a wanted one: enough to start, and to gain a baseline
_HEAD_START = 0.2  # of the time allowed, that tracking may run ahead of an even pace
_MOST_STD = 0.05  # of log depth, in a pixel that counts as measured
_LEAST_MEASURED = 0.1  # of a frame
_TEACHER_STD = 0.15  # of log depth: about what the teachers have on real footage


class MeasuredFrame(NamedTuple):
    name: str
    rgb: Bytes
    camera: Camera
    depth: Floats | None  # up to one factor, and NaN where unmeasured; None if too little is


def measure(footage: Footage, total: int, count: int, seconds: float) -> list[MeasuredFrame]:
    """About `count` evenly spaced frames of the `total`, tracked for as many as time allows.

    Nothing is measured without a calibration: a guessed lens can bend depth more than a teacher.
    """
    video, frames = VideoPipeline(), []
    every, spent, affordable = max(1, -(-total // count)), 0.0, True
    for index, frame in enumerate(tqdm(footage.frames(), total=total, unit="frame", disable=None)):
        ahead, result = -(index + 1) % every, None
        camera = footage.camera(size_of(frame.rgb))
        if camera and affordable and ahead < _LEAD_IN:
            began, video.camera = time.monotonic(), camera
            result = video(frame.rgb, frame.time if footage.is_timed else index)
            spent += time.monotonic() - began
        else:
            video.reset()
        if not ahead:
            camera = camera or Camera.from_field_of_view(*size_of(frame.rgb))
            frames.append(MeasuredFrame(frame.name, frame.rgb, camera, _measured_depth(result)))
            # Short of time, whole stretches are left out: scattered frames could not be tracked.
            lead = _HEAD_START if affordable else 0
            affordable = spent < seconds * (index / max(total, 1) + lead)
    return frames


def _measured_depth(result: VideoResult | None) -> Floats | None:
    if result is None or result.odometry is None or result.odometry.fault:
        return None
    known = result.measured & (result.depth_std < _MOST_STD) & np.isfinite(result.relative_depth)
    if known.mean() < _LEAST_MEASURED:
        return None
    return np.where(known, result.relative_depth, np.nan)


def corrected(taught: Floats, measured: Floats) -> Floats:
    """The measurement where there is one, and elsewhere the teachers' depth, bent to meet it."""
    surface, known = np.isfinite(taught), np.isfinite(measured)
    farthest = taught.max(where=surface, initial=1e-3)
    prior = DepthMap(
        np.log(np.where(surface, taught, farthest)), np.full_like(taught, _TEACHER_STD)
    )
    std = np.where(known, _MOST_STD / 2, np.inf).astype(np.float32)
    depth = np.exp(complete(prior, DepthMap(np.log(np.nan_to_num(measured, nan=1)), std)).log_depth)
    return np.where(surface | known, depth, taught)


def correct_label(image: Path, frame: MeasuredFrame) -> None:
    """Rewrite the label that `select` made, so that motion outranks the teachers."""
    write_json(rgbd.beside(image, "json"), rgbd.intrinsics(frame.camera))
    depth = labels.read_label(labels.depth_path(image, labels.BEST))
    if frame.depth is not None:
        depth = corrected(depth, frame.depth)
    camera = rgbd.read_camera(image, frame.camera.size)  # the one that training will use
    labels.write_label(image, labels.BEST, depth, derived_normals(depth, camera))
