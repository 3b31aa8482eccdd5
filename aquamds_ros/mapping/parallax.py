"""Whether a model rests on travel, or on a camera that only turned."""

import math

import numpy as np
from scipy.optimize import least_squares

from aquamds_ros.core.arrays import Floats
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES

_LEAST_ANGLE = math.radians(2)  # between the rays to the median point
_PAIRS, _POINTS = 12, 100
_FOCALS = 0.3, 1.5  # the shortest and longest that a turn is tried with, in image widths
_LEAST_LEFT = 0.0015  # of the image's width: what the best turn must leave unexplained


def has_parallax(sparse: SparseMap, calibrated: bool) -> bool:
    """A wrong lens makes a turn look like travel, so an unknown one is also tried as a turn."""
    view_ids, shared = list(sparse.poses), sparse.shared_points()
    centres = np.array([pose.translation for pose in sparse.poses.values()])
    angles, pairs = [], []
    for row in range(0, len(view_ids), len(view_ids) // _PAIRS + 1):
        others = shared[row].indices[shared[row].data >= FEWEST_MATCHES]
        if len(others) < 2:
            continue
        other = others[np.linalg.norm(centres[others] - centres[row], axis=1).argmax()]
        first, second = sparse.seen[view_ids[row]], sparse.seen[view_ids[other]]
        _, here, there = np.intersect1d(first.ids, second.ids, return_indices=True)
        rays = _normalised(first.points[here] - centres[[row, other], None])
        angles.append(np.median(np.linalg.norm(rays[0] - rays[1], axis=1)))
        pixels = np.array([first.pixels[here], second.pixels[there]])[
            :, :: len(here) // _POINTS + 1
        ]
        pairs.append((pixels - (sparse.camera.cx, sparse.camera.cy)) / max(sparse.camera.size))
    if not pairs or np.median(angles) < _LEAST_ANGLE:
        return False
    if calibrated:
        return True
    bounds = (_FOCALS[0], -2, -2), (_FOCALS[1], 2, 2)
    lens = least_squares(
        lambda lens: np.vstack([_left_by_turn(pair, *lens) for pair in pairs]).ravel(),
        (0.8, 0, 0),
        bounds=bounds,
        loss="soft_l1",
        f_scale=_LEAST_LEFT,
        max_nfev=15,
    ).x
    left = [np.median(np.linalg.norm(_left_by_turn(pair, *lens), axis=1)) for pair in pairs]
    return bool(np.percentile(left, 75) > _LEAST_LEFT)


def _left_by_turn(pixels: Floats, focal: float, first: float, second: float) -> Floats:
    """The residuals of the best rotation (Kabsch's), for a lens with two radial terms."""
    squares = (pixels**2).sum(2, keepdims=True)
    rays = _normalised(np.dstack([pixels, focal * (1 + first * squares + second * squares**2)]))
    left, _, right = np.linalg.svd(rays[0].T @ rays[1])
    return focal * (rays[0] @ left @ right - rays[1])


def _normalised(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
