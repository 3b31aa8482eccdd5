"""Global bundle adjustment, and whether it determines the lens."""

import math

import cv2
import numpy as np
import pycolmap

from aquamds_ros.mapping.colmap import CAMERA_ID, keep_only

MAX_ERROR = 2.5  # pixels of reprojection error, above which an observation is dropped
MIN_ANGLE = 1.0  # degrees between a point's rays, below which it is dropped
# Pixels. Several times the residuals, as their errors are not independent: tracks drift, shutters
# roll, and a flat port is not quite a pinhole.
_NOISE = 2.0
ASSUMED_FOCAL_STD = 0.25  # of the log of the assumed focal length: most see 45 to 90 degrees
_COVARIANCE_VIEWS = 120  # its cost grows with their cube


def adjust(
    model: pycolmap.Reconstruction,
    *,
    focal: bool = False,
    distortion: bool = False,
    iterations: int = 30,
    loss: str = "CAUCHY",
) -> pycolmap.CeresBundleAdjuster:
    """Refine all poses and points, and the parts of the lens that are named."""
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=focal, refine_extra_params=distortion, print_summary=False
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType(loss)
    options.ceres.solver_options.max_num_iterations = iterations
    options.ceres.solver_options.function_tolerance = 1e-6 if focal else 1e-4  # its valley is flat
    options.ceres.solver_options.num_threads = cv2.getNumThreads()
    config = pycolmap.BundleAdjustmentConfig()
    for view_id in model.reg_image_ids():
        config.add_image(view_id)
    for camera_id in set(model.cameras) - {CAMERA_ID}:
        config.set_constant_cam_intrinsics(camera_id)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.ObservationManager(model).filter_observations_with_negative_depth()
    adjuster = pycolmap.create_default_ceres_bundle_adjuster(options, config, model)
    adjuster.solve()
    return adjuster


def drop_outliers(model: pycolmap.Reconstruction, max_error: float = MAX_ERROR) -> None:
    pycolmap.ObservationManager(model).filter_all_points3D(max_error, MIN_ANGLE)


def focal_std(model: pycolmap.Reconstruction) -> float:
    """The focal length's standard deviation over its value. A long dive's best stretch counts."""
    view_ids = sorted(model.reg_image_ids())
    stretches = np.array_split(view_ids, math.ceil(len(view_ids) / _COVARIANCE_VIEWS))
    least = math.inf
    for stretch in stretches[:: math.ceil(len(stretches) / 3)]:
        part = keep_only(model, stretch.tolist())
        drop_outliers(part)
        adjuster = adjust(part, focal=True, distortion=True, iterations=0)
        options = pycolmap.BACovarianceOptions(params=pycolmap.BACovarianceOptionsParams.ALL)
        lens = part.camera(CAMERA_ID)
        if covariance := pycolmap.estimate_ba_covariance(options, part, adjuster):
            variance = np.ravel(covariance.get_other_params_cov(lens.params))[0]  # type: ignore[arg-type]
            least = min(least, _NOISE * math.sqrt(variance) / lens.focal_length)
    return least


def calibrate(model: pycolmap.Reconstruction, assumed: float, std: float) -> None:
    """Find the lens. The focal length is the posterior of the footage's and the `assumed` one."""
    lens = model.camera(CAMERA_ID)
    share = 1 / (1 + (std / ASSUMED_FOCAL_STD) ** 2)
    if share:
        adjust(model, focal=True, distortion=True)
    lens.focal_length = assumed * (lens.focal_length / assumed) ** share
    adjust(model, distortion=True, loss="SOFT_L1")
