"""The pinhole projection's derivatives. Points lie along the last axis, for NumPy's speed."""

import numpy as np

from aquamds_ros.core.arrays import Floats

TRACKING_NOISE = 0.5  # pixels of the tracking image
NEAREST = 1e-3  # a point with a smaller z is behind the camera


def projected(points: Floats) -> tuple[Floats, Floats]:
    """For ... x 3 x n points: their rays, ... x 2 x n, and those rays' Jacobian, ... x 6 x 2 x n.

    It is taken for a small motion of the points, a rotation vector and then a translation.
    """
    inverse = 1 / np.maximum(points[..., 2, :], NEAREST)
    rays = points[..., :2, :] * inverse[..., None, :]
    u, v = rays[..., 0, :], rays[..., 1, :]
    uv, zero = u * v, np.zeros_like(u)
    rows = [-uv, -1 - v * v, 1 + u * u, uv, -v, u]
    rows += [inverse, zero, zero, inverse, -u * inverse, -v * inverse]
    return rays, np.stack(rows, -2).reshape(*u.shape[:-1], 6, 2, -1)


def cauchy(squares: Floats, width: float = 2.0) -> Floats:
    """The IRLS weight of a squared residual; both it and `width` are in standard deviations."""
    return 1 / (1 + squares / width**2)
