"""Scenes and messages with known answers."""

import sys
from types import SimpleNamespace

import cv2
import numpy as np

from aquamds_ros import Camera, Result
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io.message_spec import to_msg

CAMERA = Camera.from_field_of_view(640, 480, 70)
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]


def message(spec, **changes):
    return to_msg(
        spec._replace(fields={**spec.fields, **changes}), lambda _, f: SimpleNamespace(**f)
    )


def plane(normal, distance, unit=1.0, texture=0, camera=CAMERA):
    """A perfect result for the plane `normal . x = distance`, in units of `unit` metres."""
    normal = np.array(normal) / np.linalg.norm(normal)
    along = camera.rays(MAP_SIZE) @ normal[:2] + normal[2]
    with np.errstate(divide="ignore"):
        depth = np.where(along > 0.05, distance / along / unit, np.inf).astype(np.float32)
    pattern = np.random.default_rng(texture).integers(0, 255, (24, 32, 3), np.uint8)
    normals = np.broadcast_to(-normal, (*depth.shape, 3)).astype(np.float32)
    return Result(
        cv2.resize(pattern, MAP_SIZE),
        depth,
        normals,
        np.ones_like(depth),
        np.isinf(depth).astype(np.float32),
    )


def wall(distance=3.0, **more):
    return plane((0, 0, 1), distance, **more)


def floor(altitude=1.5, **more):
    return plane((0, 1, 0), altitude, **more)


def small(rgb, size=(160, 120)):
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
