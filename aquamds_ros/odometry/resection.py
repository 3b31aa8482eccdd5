"""One frame's pose, from points whose depth may be no more than a guess."""

from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.projection import NEAREST, TRACKING_NOISE, cauchy, projected

_MOST_STEPS = 8
_SETTLED = 0.05  # the mean square of what a step does to the points, in standard deviations


class Resection(NamedTuple):
    camera_from_keyframe: Pose
    errors: Floats  # n, in standard deviations
    covariance: Floats  # 6 x 6: rotation, then translation


def resect(points: Floats, std: Floats, rays: Floats, pixel: Floats, guess: Pose) -> Resection:
    """Robust Gauss-Newton on the reprojection error, with each point's depth marginalised.

    So a point of unknown depth counts only across its epipolar line. `points` are n x 3 in the
    keyframe, and `std` is of their log depth. `rays` is where they are seen now, and `pixel` is a
    pixel's size there.
    """
    pose, seen, scale = guess, rays.T, 1 / (TRACKING_NOISE * pixel)
    for _ in range(_MOST_STEPS):
        moved = pose.rotation @ points.T + pose.translation[:, None]
        predicted, jacobian = projected(moved)
        # What one standard deviation of depth does to the ray; whitening shrinks that direction.
        slide = np.tensordot(pose.translation, jacobian[3:], 1) * (std * scale)
        length = np.sqrt(1 + (slide * slide).sum(0))
        shrunk = slide / (length * (length + 1))
        stacked = np.concatenate([jacobian, (seen - predicted)[None]]) * scale
        stacked -= (stacked * slide).sum(1, keepdims=True) * shrunk
        squares = np.where(moved[2] > NEAREST, (stacked[6] ** 2).sum(0), 1e12)
        width = max(
            2.0, float(np.sqrt(np.partition(squares, len(squares) // 3)[len(squares) // 3]))
        )
        weighted = (stacked * np.sqrt(cauchy(squares, width))).reshape(7, -1)
        normal = weighted @ weighted.T
        covariance = np.linalg.inv(normal[:6, :6] + 1e-3 * np.eye(6))
        change = covariance @ normal[:6, 6]
        pose = Pose.from_rotation_vector(change[:3], change[3:]) @ pose
        if change @ normal[:6, 6] < _SETTLED * len(squares):
            break
    return Resection(pose, np.sqrt(squares), covariance)


def first_guess(points: Floats, rays: Floats, tolerance: float) -> Pose | None:
    """RANSAC over perspective-n-point solutions, for a frame with no motion to go by."""
    found, rotation, translation, _ = cv2.solvePnPRansac(
        points, rays, np.eye(3), None, reprojectionError=tolerance, flags=cv2.SOLVEPNP_AP3P
    )
    usable = found and np.isfinite(rotation + translation).all()
    return Pose.from_rotation_vector(rotation, translation) if usable else None
