"""Depth and normal metrics, for one frame."""

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Floats, Mask, size_of

ALIGNMENTS = ("scale-shift", "scale", "none")
NEAREST = 0.1  # metres; nearer measurements are not trusted


def measured(truth: Floats) -> Mask:
    return np.isfinite(truth) & (truth > NEAREST)


def aligned_depth(depth: Floats, truth: Floats, alignment: str) -> Floats:
    """At the truth's size and scale. Open water counts as the farthest measured depth."""
    known = measured(truth)
    inverse = cv2.resize(np.nan_to_num(1 / depth), size_of(truth)).astype(np.float64)
    farthest = truth[known].max()
    surface = inverse > 0
    used = known & surface
    if used.any() and alignment == "scale-shift":
        design = np.column_stack([inverse[used], np.ones(used.sum())])
        scale, shift = np.linalg.lstsq(design, 1 / truth[used], rcond=None)[0]
        inverse = inverse * scale + shift
    elif used.any() and alignment == "scale":
        inverse /= np.median(truth[used] * inverse[used])
    return 1 / np.maximum(inverse * surface, 1 / farthest)


def depth_metrics(depth: Floats, truth: Floats) -> dict[str, float]:
    """Of aligned values at the measured pixels."""
    ratio = np.maximum(depth / truth, truth / depth)
    errors = {
        "abs_rel": np.mean(np.abs(depth - truth) / truth),
        "sq_rel": np.mean((depth - truth) ** 2 / truth),
        "rmse": np.sqrt(np.mean((depth - truth) ** 2)),
        "log10": np.mean(np.log10(ratio)),
        **{f"delta{power}": np.mean(ratio < 1.25**power) for power in (1, 2, 3)},
    }
    return {name: float(value) for name, value in errors.items()}


def measured_normals(truth: Floats, camera: Camera) -> Floats:
    """On every fourth pixel, from two samples to each side; zeros near edges and holes."""
    rays = camera.rays(size_of(truth))[::4, ::4]
    z = np.where(measured(truth), truth, np.nan)[::4, ::4]
    points = np.pad(
        np.dstack([rays * z[..., None], z]), ((2, 2), (2, 2), (0, 0)), constant_values=np.nan
    )
    left, right, up, down = points[2:-2, :-4], points[2:-2, 4:], points[:-4, 2:-2], points[4:, 2:-2]
    smooth = np.all(
        [np.abs(side[..., 2] - z) < 0.1 * z for side in (left, right, up, down)], axis=0
    )
    normals = np.cross(down - up, right - left)
    return np.where(
        smooth[..., None], normals / (np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-20), 0
    )


def normal_metrics(normals: Floats, truth: Floats) -> dict[str, float]:
    """Angles in degrees, where the truth is not zero."""
    known = truth.any(-1)
    if not known.any():
        return {}
    cosine = (normals * truth).sum(-1)[known] / (np.linalg.norm(normals[known], axis=-1) + 1e-9)
    angle = np.degrees(np.arccos(cosine.clip(-1, 1)))
    errors = {
        "normal_mean": angle.mean(),
        "normal_median": np.median(angle),
        "normal_rms": np.sqrt(np.mean(angle**2)),
        **{f"normal_within_{limit:g}": np.mean(angle < limit) for limit in (11.25, 22.5, 30)},
    }
    return {name: float(value) for name, value in errors.items()}
