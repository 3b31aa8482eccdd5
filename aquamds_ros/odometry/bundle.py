"""Bundle adjustment of a few keyframes, with the network's depth as a prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.projection import NEAREST, TRACKING_NOISE, cauchy, projected

_COLUMNS = 120
_DAMPING = 1e-2
_MOST_STEP = 0.6  # in inverse depth, as a share of it


class DepthPrior(NamedTuple):
    """log depth = `mean` + `basis` @ bias, to within `std`, in each point's anchor keyframe.

    The network's errors are shared by the whole image: its unit, its relief and its slant. Those
    few biases are estimated with the poses, or many weak priors would add up to a strong one.
    """

    mean: Floats  # n
    std: Floats  # n
    basis: Floats  # n x b, scaled so that each bias has a standard deviation of 1
    bias: Floats  # b: a first guess


class Adjusted(NamedTuple):
    poses: list[Pose]  # camera_from_world
    points: Floats  # n x 3
    std: Floats  # n: of log depth, with the poses' error but not the unit's
    errors: Floats  # k x n reprojection errors in pixels; 0 where not seen
    bias: Floats


def adjust(
    poses: Sequence[Pose],
    points: Floats,
    rays: Floats,
    focal: Floats,
    anchors: Floats,
    prior: DepthPrior,
    steps: int,
) -> Adjusted:
    """Robust Gauss-Newton, with the points eliminated by the Schur complement.

    `rays` is k x n x 2. `focal`, k x n, is pixels per unit of ray there, and 0 where a point was
    not seen. A point moves in the ray and inverse depth of its keyframe in `anchors`. The first
    pose stays fixed; the unit is left free.
    """
    poses, count, biases = list(poses), len(points), prior.basis.shape[1]
    seen, each = rays.transpose(0, 2, 1), np.arange(count)
    size = 6 * (len(poses) - 1)
    axes = np.array([pose.rotation for pose in poses])[anchors].transpose(1, 2, 0)
    centres = np.array([pose.inverse().translation for pose in poses])[anchors].T
    world, bias = points.T.copy(), prior.bias.copy()
    for step in range(steps + 1):
        rotations = np.array([pose.rotation for pose in poses])
        local = rotations @ world + np.array([pose.translation for pose in poses])[..., None]
        predicted, by_pose = projected(local)
        residuals = (seen - predicted) * focal[:, None]
        squares = (residuals * residuals).sum(1) + 1e6 * (local[:, 2] < NEAREST) * focal
        if step == steps:
            break
        root = np.sqrt(cauchy(squares / TRACKING_NOISE**2)) / TRACKING_NOISE
        residuals *= root[:, None]
        by_pose *= (root * focal)[:, None, None]
        depth = np.maximum(((world - centres) * axes[2]).sum(0), NEAREST)
        moves = np.stack([axes[0] * depth, axes[1] * depth, world - centres])
        by_point = np.einsum("kjin,kirn->kjrn", rotations[:, None] @ moves, by_pose[:, 3:])

        misfit = prior.mean + prior.basis @ bias - np.log(depth)
        trust = cauchy((misfit / prior.std) ** 2) / prior.std**2
        point_hessian = np.einsum("kirn,kjrn->ijn", by_point, by_point)
        point_hessian += _DAMPING * np.eye(3)[..., None]
        point_hessian[2, 2] += trust
        point_gradient = np.einsum("kirn,krn->in", by_point, residuals)
        point_gradient[2] += trust * misfit

        flat = by_pose[1:].reshape(-1, 6, 2 * count)
        hessian = _DAMPING * np.eye(size + biases)
        for index, block in enumerate(flat @ flat.transpose(0, 2, 1)):
            hessian[6 * index : 6 * index + 6, 6 * index : 6 * index + 6] += block
        hessian[size:, size:] += (prior.basis.T * trust) @ prior.basis + np.eye(biases)
        gradient = np.concatenate(
            [
                (flat @ residuals[1:].reshape(-1, 2 * count, 1)).ravel(),
                -prior.basis.T @ (trust * misfit) - bias,
            ]
        )
        cross = np.zeros((size + biases, 3, count))
        cross[:size] = np.einsum("kirn,kjrn->kijn", by_pose[1:], by_point[1:]).reshape(size, 3, -1)
        cross[size:, 2] = -prior.basis.T * trust

        point_covariance = _inverses(point_hessian)
        gain = np.einsum("pin,ijn->pjn", cross, point_covariance)
        gains = gain.reshape(len(gain), -1)
        covariance = np.linalg.inv(hessian - _inner(gains, cross.reshape(len(cross), -1)))
        change = covariance @ (gradient - np.einsum("pin,in->p", gain, point_gradient))
        shift = (point_covariance * point_gradient).sum(1) - np.einsum("p,pin->in", change, gain)

        for index, motion in enumerate(change[:size].reshape(-1, 6), 1):
            poses[index] = Pose.from_rotation_vector(motion[:3], motion[3:]) @ poses[index]
        bias += change[size:]
        stretch = 1 / (1 - np.clip(shift[2], -_MOST_STEP, _MOST_STEP))
        world = centres + (moves[2] + moves[0] * shift[0] + moves[1] * shift[1]) * stretch

    own = point_covariance[2, 2, each]
    shared = gain[:, 2] - np.average(gain[:, 2], 1, 1 / own)[:, None]  # less the unit's part
    variance = own + (shared * np.hstack([covariance @ part for part in _slices(shared)])).sum(0)
    return Adjusted(poses, world.T, np.sqrt(np.maximum(variance, own)), np.sqrt(squares), bias)


def _inner(first: Floats, second: Floats) -> Floats:
    return np.sum([a @ b.T for a, b in zip(_slices(first), _slices(second), strict=True)], 0)


def _slices(matrix: Floats) -> list[Floats]:
    """For a larger product, OpenBLAS would wake threads that then spin on the vehicle's cores."""
    return [matrix[:, left : left + _COLUMNS] for left in range(0, matrix.shape[1], _COLUMNS)]


def _inverses(matrices: Floats) -> Floats:
    """Of 3 x 3 x n symmetric matrices, by cofactors, which is far faster than LAPACK's n calls."""
    following, last = matrices[[1, 2, 0]], matrices[[2, 0, 1]]
    cofactors = following[:, [1, 2, 0]] * last[:, [2, 0, 1]]
    cofactors -= following[:, [2, 0, 1]] * last[:, [1, 2, 0]]
    return cofactors / (cofactors[0] * matrices[0]).sum(0)
