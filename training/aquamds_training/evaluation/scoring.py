"""Scores an estimator on one case."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io import views
from aquamds_ros.io.images import read_image, read_map
from aquamds_synthesis import rgbd
from aquamds_training.estimators import Estimate, Estimator
from aquamds_training.evaluation import colour, geometry, grey_maps
from aquamds_training.evaluation.cases import Case
from aquamds_training.evaluation.layouts import OURS, Layout
from aquamds_training.evaluation.niqe import niqe

_GAMMA = 2.2


class Scored(NamedTuple):
    name: str
    metrics: dict[str, float]
    strip: Bytes  # the image, the estimates and the truth, side by side


def turned(estimator: Estimator) -> Estimator:
    """Shows the estimator each frame turned by 90 degrees, and turns its answers back."""

    def estimate(rgb: Bytes, camera: Camera) -> Estimate:
        width, height = camera.size
        sideways = Camera(height, width, camera.fy, camera.fx, camera.cy, width - 1 - camera.cx)
        answers = estimator(np.rot90(rgb).copy(), sideways)
        back = Estimate(*(None if x is None else np.rot90(x, -1).copy() for x in answers))
        if back.normals is None:
            return back
        return back._replace(
            normals=back.normals[..., [1, 0, 2]] * np.array([-1, 1, 1], np.float32)
        )

    return estimate


def visible_depth(image: Path, depth: Path, layout: Layout = OURS) -> Floats:
    """The truth, less what a mask says the water hides: a simulator knows that depth too."""
    truth = rgbd.read_depth(depth, layout.metres_per_level)
    if (water := rgbd.read_water(image, size_of(truth))) is not None:
        truth[water] = np.nan
    for folder in layout.masks:
        valid = np.atleast_3d(read_map(depth.parents[1] / folder / depth.name))[..., 0]
        truth[cv2.resize(valid, size_of(truth)) == 0] = np.nan
    return truth


def _read(case: Case) -> tuple[Bytes, Camera]:
    if case.layout.linear:
        light = np.atleast_3d(read_map(case.image)).astype(np.float32)
        rgb = (255 * (light / light.max(initial=1)) ** (1 / _GAMMA)).round().astype(np.uint8)
    else:
        rgb = read_image(case.image)
    if not case.layout.calibrations:
        return rgb, rgbd.read_camera(case.image, size_of(rgb))
    path = case.image.parents[1] / case.layout.calibrations / f"{case.image.stem}.txt"
    try:
        fx, fy, cx, cy = map(float, path.read_text().split(","))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} must hold fx,fy,cx,cy: {error}") from error
    return rgb, Camera(*size_of(rgb), fx, fy, cx, cy)


def score(case: Case, estimator: Estimator, alignment: str, white: str | None = None) -> Scored:
    """`white` is what that means in an 8-bit depth map: `near` or `far`."""
    rgb, camera = _read(case)
    estimate = estimator(rgb, camera)
    metrics: dict[str, float] = {}
    panels = {"input": rgb}
    if estimate.enhanced is not None:
        panels["enhanced"] = estimate.enhanced
        metrics |= _colour(case, estimate.enhanced, panels)
    if estimate.depth is not None and estimate.normals is not None:
        panels["depth"] = views.depth_image(estimate.depth)
        if case.depth and white and (levels := grey_maps.read_levels(case.depth)) is not None:
            panels["true depth"] = np.dstack([255 * levels] * 3).astype(np.uint8)
            with about(case.depth):
                metrics |= grey_maps.level_metrics(estimate.depth, levels, white)
        elif case.depth:
            truth = visible_depth(case.image, case.depth, case.layout)
            panels["true depth"] = views.depth_image(truth)
            metrics |= _depth(case, estimate.depth, estimate.confidence, truth, alignment)
            metrics |= _normals(case, estimate.normals, truth, camera)
        panels["normals"] = views.normals_image(estimate.normals, estimate.depth)
        water = rgbd.read_water(case.image, size_of(estimate.depth))
        if water is not None and water.mean() > 0.01:
            called = np.isinf(estimate.depth)
            metrics["open_water_iou"] = float((water & called).sum() / (water | called).sum())
    cells = [views.captioned(shrink(image, MAP_SIZE), text) for text, image in panels.items()]
    return Scored(case.name, metrics, np.hstack(cells))


def _colour(case: Case, enhanced: Bytes, panels: dict[str, Bytes]) -> dict[str, float]:
    metrics = {"chroma": colour.chroma(enhanced)}
    if (naturalness := niqe(enhanced)) is not None:
        metrics["niqe"] = naturalness
    if case.grey_patches:
        if not all(enhanced[y0:y1, x0:x1].size for x0, y0, x1, y1 in case.grey_patches):
            raise InputError(f"{case.image}: a grey patch is empty or outside the image")
        metrics["grey_error"] = colour.grey_error(enhanced, case.grey_patches)
    if case.clean:
        clean = panels["clean"] = read_image(case.clean)
        if clean.shape != enhanced.shape or min(clean.shape[:2]) < 7:
            raise InputError(f"{case.clean} must have the size of {case.image}, at least 7 x 7")
        metrics |= colour.fidelity(enhanced, clean)
    return metrics


def _depth(
    case: Case, depth: Floats, confidence: Floats | None, truth: Floats, alignment: str
) -> dict[str, float]:
    known = geometry.measured(truth)
    if not known.any():
        raise InputError(f"{case.depth} has no depth beyond {geometry.NEAREST} m")
    aligned, size = geometry.aligned_depth(depth, truth, alignment)[known], size_of(truth)
    metrics = geometry.depth_metrics(aligned, truth[known])
    if (near := known & (truth < 10)).any():
        metrics["surface_called_water"] = float(
            cv2.resize(np.isinf(depth).astype(np.float32), size)[near].mean()
        )
    if confidence is not None:
        trust = cv2.resize(confidence, size)[known]
        kept = trust >= np.percentile(trust, 20)
        metrics["abs_rel_confident"] = geometry.depth_metrics(aligned[kept], truth[known][kept])[
            "abs_rel"
        ]
    return metrics


def _normals(case: Case, normals: Floats, truth: Floats, camera: Camera) -> dict[str, float]:
    if (exact := rgbd.beside(case.image, "normals.png")).exists():
        wanted = rgbd.read_normals(exact)
        return geometry.normal_metrics(cv2.resize(normals, size_of(wanted)), wanted)
    sampled = cv2.resize(normals, size_of(truth))[::4, ::4]
    return geometry.normal_metrics(sampled, geometry.measured_normals(truth, camera))
