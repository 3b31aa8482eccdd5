"""Conversions that the adapters share."""

from functools import cache

import cv2
import numpy as np

from aquamds_ros import Camera, Pipeline
from aquamds_ros.core.arrays import Bytes, Floats, size_of, unit
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_synthesis.tensors import normals_from_depth, to_batch
from aquamds_training.estimators import Estimate

FARTHEST = 100  # times the median depth


def fitted(values: Floats) -> Floats:
    """At the size of our own maps."""
    return cv2.resize(values.astype(np.float32), MAP_SIZE, interpolation=cv2.INTER_AREA)


def derived_normals(depth: Floats, camera: Camera) -> Floats:
    """From half the depth's resolution, where its steps and noise matter less."""
    log_depth = np.log(np.nan_to_num(depth, nan=1, posinf=FARTHEST))
    coarse = cv2.resize(
        log_depth, (MAP_SIZE[0] // 2, MAP_SIZE[1] // 2), interpolation=cv2.INTER_AREA
    )
    normals = normals_from_depth(to_batch([coarse]), to_batch([camera.rays(size_of(coarse))]))
    return unit(cv2.resize(normals[0].permute(1, 2, 0).numpy(), size_of(depth)))


def estimate_of(depth: Floats, camera: Camera, normals: Floats | None = None) -> Estimate:
    """`depth` has our maps' size. Given normals have optical axes, and may point either way."""
    if normals is None:
        return Estimate(depth, derived_normals(depth, camera))
    normals = unit(fitted(normals))
    along = (normals[..., :2] * camera.rays(MAP_SIZE)).sum(-1) + normals[..., 2]
    return Estimate(depth, -normals if along.mean() > 0 else normals)


@cache
def _shipped() -> Pipeline:
    return Pipeline()


def depth_from_affine(values: Floats, rgb: Bytes, power: int) -> Floats:
    """Depth up to one factor, from depth (power 1) or disparity (-1) with an unknown shift too.

    The shift is chosen so that the map's near-to-far ratio matches the shipped model's. That
    changes no ordering and no edge, and a scale-and-shift score does not see it.
    """
    values, anchor = fitted(values), _shipped()(rgb, full_resolution=False).relative_depth
    surface = np.isfinite(anchor) | (np.isfinite(anchor).mean() < 0.05)
    wanted = np.percentile(np.minimum(anchor[surface], FARTHEST) ** power, (10, 90))
    low, high = np.percentile(values[surface], (10, 90))
    shifted = (values - low) * ((wanted[1] - wanted[0]) / max(high - low, 1e-9)) + wanted[0]
    return (np.maximum(shifted, wanted.mean() / FARTHEST) ** power).astype(np.float32)
