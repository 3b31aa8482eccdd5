"""Bundle adjustment of a few keyframes, with the network's depth as a prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.projection import NEAREST, TRACKING_NOISE, cauchy, projected

_COLUMNS = 100
_DAMPING = 1e-2
_MOST_STEPS = 6
_SETTLED = 0.1  # the median step in depth, in standard deviations
_LONGEST_STEP = 0.6  # in inverse depth, as a share of it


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
    lens_evidence: Floats  # 2 x 3, for `LensCheck`


class _Step(NamedTuple):
    change: Floats  # of each pose but the first, and then of the biases
    shifts: Floats  # 3 x n
    std: Floats
    lens_evidence: Floats


def adjust(
    poses: Sequence[Pose],
    points: Floats,
    rays: Floats,
    focal: Floats,
    anchors: Floats,
    prior: DepthPrior,
) -> Adjusted:
    """Gauss-Newton on the reprojection errors and the prior, both with Cauchy weights.

    `rays` is k x n x 2. `focal`, k x n, is pixels per unit of ray there, and 0 where a point was
    not seen. A point moves in the ray and inverse depth of its keyframe in `anchors`. The first
    pose stays fixed.
    """
    poses, world, bias = list(poses), points.T.copy(), prior.bias
    seen, size = rays.transpose(0, 2, 1), 6 * (len(poses) - 1)
    axes = np.array([pose.rotation for pose in poses])[anchors].transpose(1, 2, 0)
    centres = np.array([pose.inverse().translation for pose in poses])[anchors].T
    settled = False
    for step in range(_MOST_STEPS + 1):
        rotations = np.array([pose.rotation for pose in poses])
        local = rotations @ world + np.array([pose.translation for pose in poses])[..., None]
        predicted, by_pose = projected(local)
        residuals = seen - predicted
        squares = ((residuals**2).sum(1) + (local[:, 2] < NEAREST)) * focal**2
        if settled or step == _MOST_STEPS:
            break
        root = focal * np.sqrt(cauchy(squares / TRACKING_NOISE**2)) / TRACKING_NOISE
        by_lens = -np.stack([predicted, predicted * (predicted**2).sum(1, keepdims=True)], 1)
        columns = np.concatenate([by_pose, by_lens, residuals[:, None]], 1) * root[:, None, None]
        depth = np.maximum(((world - centres) * axes[2]).sum(0), NEAREST)
        moves = np.stack([axes[0] * depth, axes[1] * depth, world - centres])
        by_point = np.einsum("kjin,kirn->kjrn", rotations[:, None] @ moves, columns[:, 3:6])
        misfit = prior.mean + prior.basis @ bias - np.log(depth)
        change, shifts, std, evidence = _solve(columns, by_point, prior._replace(bias=bias), misfit)

        for index, motion in enumerate(change[:size].reshape(-1, 6), 1):
            poses[index] = Pose.from_rotation_vector(motion[:3], motion[3:]) @ poses[index]
        bias = bias + change[size:]
        stretch = 1 / (1 - np.clip(shifts[2], -_LONGEST_STEP, _LONGEST_STEP))
        world = centres + (moves[2] + moves[0] * shifts[0] + moves[1] * shifts[1]) * stretch
        settled = step > 0 and np.median(np.abs(shifts[2]) / std) < _SETTLED
    return Adjusted(poses, world.T, std, np.sqrt(squares), bias, evidence)


def _solve(columns: Floats, by_point: Floats, prior: DepthPrior, misfit: Floats) -> _Step:
    """One step, with the points eliminated by the Schur complement.

    `columns`, k x 9 x 2 x n, holds the whitened Jacobian by the pose and by two lens errors, and
    then the residual. The normal equations are ordered alike: poses, biases, lens, right-hand side.
    The lens is held fixed, and only its marginal equations are reported.
    """
    count, biases, size = len(misfit), len(prior.bias), 6 * (len(columns) - 1)
    free = size + biases
    normal, cross = np.zeros((free + 3, free + 3)), np.zeros((free + 3, 3, count))
    flat = columns.reshape(len(columns), 9, -1)
    blocks = flat @ flat.transpose(0, 2, 1)
    crosses = np.einsum("kirn,kjrn->kijn", columns, by_point)
    for first, block in zip(range(0, size, 6), blocks[1:], strict=True):
        own = slice(first, first + 6)
        normal[own, own], normal[own, free:] = block[:6, :6], block[:6, 6:]
        normal[free:, own] = block[6:, :6]
    normal[free:, free:] = blocks[:, 6:, 6:].sum(0)
    cross[:size], cross[free:] = crosses[1:, :6].reshape(size, 3, -1), crosses[:, 6:].sum(0)

    trust = cauchy((misfit / prior.std) ** 2) / prior.std**2
    by_bias = -prior.basis.T * trust
    normal[size:free, size:free] = np.eye(biases) - by_bias @ prior.basis
    normal[size:free, -1] = by_bias @ misfit - prior.bias
    cross[size:free, 2] = by_bias
    cross[-1, 2] += trust * misfit
    point_hessian = np.einsum("kirn,kjrn->ijn", by_point, by_point)
    point_hessian += _DAMPING * np.eye(3)[..., None]
    point_hessian[2, 2] += trust

    point_covariance = _inverses(point_hessian)
    gain = np.einsum("pin,ijn->pjn", cross, point_covariance)
    normal -= _inner(gain.reshape(free + 3, -1), cross.reshape(free + 3, -1))
    covariance = np.linalg.inv(normal[:free, :free] + _DAMPING * np.eye(free))
    solved = covariance @ normal[:free, free:]
    shifts = gain[-1] - np.einsum("p,pin->in", solved[:, -1], gain[:free])

    alone = point_covariance[2, 2]
    shared = gain[:free, 2] - np.average(gain[:free, 2], 1, 1 / alone)[:, None]  # less the unit's
    by_poses = (shared * np.hstack([covariance @ part for part in _slices(shared)])).sum(0)
    evidence = normal[free:-1, free:] - normal[free:-1, :free] @ solved
    return _Step(solved[:, -1], shifts, np.sqrt(alone + np.maximum(by_poses, 0)), evidence)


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
