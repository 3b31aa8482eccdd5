"""A whole depth map from the network's prior and a measurement with holes."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pixels import rescale_pixels

_CELL = 4  # pixels of the map
_GOOD = 0.03  # a std below which measurements count alike
# For each level of the pyramid, finest first: how much of the network's error is left when the
# nearest measurements are that far away.
_ERROR_LEFT = 0.2, 0.35, 0.55, 0.8, 1.0
_PARENT = 0.08  # a coarser level's weight, against 1 for a level that is measured everywhere
_FLAT = 0.04**2  # a variance of the prior's log depth, below which its relief cannot be judged
_RELIEF = -0.9, 0.3  # the least and most that is added to the prior's exponent
_LEVERAGE = 0.3  # the error in a step of the prior that no measurement spans, as a share of it


def from_points(size: Size, camera: Camera, pixels: Floats, depth: Floats, std: Floats) -> DepthMap:
    """n points, at pixels of the camera's own image, as a measurement of `size`."""
    places = np.rint(rescale_pixels(pixels, camera.size, size)).astype(int)
    column, row = np.clip(places, 0, np.subtract(size, 1)).T
    shape = size[::-1]
    points = DepthMap(np.zeros(shape, np.float32), np.full(shape, np.inf, np.float32))
    points.log_depth[row, column], points.std[row, column] = np.log(np.maximum(depth, 1e-3)), std
    return points


def complete(prior: DepthMap, measurement: DepthMap) -> DepthMap:
    """In the measurement's unit. At least one pixel must be measured.

    Around each pixel, the prior's error is regressed on the prior itself, as in a guided filter,
    so that a correction stops at the prior's edges and mends its relief. Push-pull interpolation
    of the regression's moments spreads it over the holes.
    """
    size = size_of(prior.log_depth)
    middle = np.float32(prior.log_depth[::_CELL, ::_CELL].mean())
    guide = prior.log_depth - middle
    error = measurement.log_depth - guide
    weight = (_GOOD**2 / (_GOOD**2 + measurement.std**2)) ** 2
    mean, square, offset, product, scatter, left = cv2.split(_local_moments(guide, error, weight))

    variance, covariance = np.maximum(square - mean**2, 0), product - mean * offset
    relief = np.clip(covariance / (variance + _FLAT), *_RELIEF)
    scatter = np.maximum(scatter - offset**2 - relief * (2 * covariance - relief * variance), 0)
    mean, offset, relief, scatter, left, spanned = (
        cv2.resize(values, size) for values in (mean, offset, relief, scatter, left, variance)
    )
    step = guide - mean
    span = 2 * np.sqrt(spanned + _FLAT)
    within = np.minimum(np.maximum(step, -span), span)
    guess = guide + offset + relief * within
    unspanned = (_LEVERAGE * (step - within)) ** 2
    variance = scatter + left * prior.std**2 + (1 - left) * unspanned

    measured = measurement.std**-2
    share = measured * variance / (measured * variance + 1)
    log_depth = guess + share * (measurement.log_depth - guess)
    return DepthMap(
        cv2.medianBlur(log_depth, 5), cv2.medianBlur(np.sqrt(variance * (1 - share)), 5)
    )


def _local_moments(guide: Floats, error: Floats, weight: Floats) -> Floats:
    """For each cell, the weighted means of g, g g, e, g e, e e and the squared `_ERROR_LEFT`."""
    cells = tuple(max(side // _CELL, 1) for side in size_of(guide))
    by_guide, by_error = weight * guide, weight * error
    terms = weight, by_guide, by_guide * guide, by_error, by_error * guide, by_error * error
    total, *sums = (cv2.resize(term, cells, interpolation=cv2.INTER_AREA) for term in terms)
    # One good point in a cell counts a third as much as a cell full of them.
    levels = [np.dstack([*sums, total]) / (total + 2 / _CELL**2)[..., None]]
    levels[0] = cv2.GaussianBlur(levels[0], (3, 3), 0)
    for _ in _ERROR_LEFT[1:]:
        levels.append(cv2.pyrDown(levels[-1]))
    everywhere = levels[-1].mean((0, 1))
    moments = np.full_like(levels[-1], everywhere / max(everywhere[-1], 1e-20))
    for level, left in zip(levels[::-1], _ERROR_LEFT[::-1], strict=True):
        total = level[..., -1:] + np.float32(_PARENT)
        level[..., -1] *= left**2
        moments = (level + _PARENT * cv2.resize(moments, size_of(level))) / total
    return moments
