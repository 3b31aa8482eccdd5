"""Planes through points, and the map's own frame."""

from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.mapping.colmap import SparseMap

_GROUND_WEIGHT = 0.05  # as much as turns of 13 degrees to either side
_STEEPEST = 0.75  # cosine of the ground's slope; beyond it, the camera is rolled after all


class Plane(NamedTuple):
    centre: Floats
    normal: Floats  # unit, to either side
    scatter: float  # the points' median distance from it


def fit_plane(points: Floats) -> Plane:
    """IRLS with Cauchy weights."""
    weights = np.ones(len(points))
    for _ in range(8):
        centre = np.average(points, 0, weights)
        offsets = points - centre
        normal = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, 0]
        distances = np.abs(offsets @ normal)
        scatter = float(np.median(distances))
        weights = 1 / (1 + (distances / (2 * scatter + 1e-12)) ** 2)
    return Plane(centre, normal, scatter)


def estimate_up(sparse: SparseMap) -> Floats:
    """With no sensor. A camera is rarely rolled, so up is at right angles to its x axis.

    That settles it if the camera turns. What a straight path leaves open is taken from the ground.
    """
    normal = fit_plane(sparse.points[:: len(sparse.points) // 20_000 + 1]).normal
    normal = toward_cameras(sparse, normal)
    across = np.array([pose.rotation[:, 0] for pose in sparse.poses.values()])
    cost = across.T @ across / len(across) - _GROUND_WEIGHT * np.outer(normal, normal)
    up = np.linalg.eigh(cost)[1][:, 0]
    return up * np.sign(up @ normal) if abs(up @ normal) > _STEEPEST else normal


def toward_cameras(sparse: SparseMap, direction: Floats) -> Floats:
    """The direction or its opposite."""
    heights = [
        np.median((pose.translation - sparse.seen[view_id].points) @ direction)
        for view_id, pose in sparse.poses.items()
    ]
    return direction if np.median(heights) > 0 else -direction


def map_from_model(sparse: SparseMap, up: Floats) -> Pose:
    """z is up, x runs along the path, and the origin is amid the points."""
    centres = np.array([pose.translation for pose in sparse.poses.values()])
    level = (centres - centres.mean(0)) @ (np.eye(3) - np.outer(up, up))
    x = np.linalg.eigh(level.T @ level - np.outer(up, up))[1][:, -1]
    x *= 1 if x @ (centres[-1] - centres[0]) >= 0 else -1
    rotation = np.array([x, np.cross(up, x), up])
    return Pose(rotation, -np.median(sparse.points @ rotation.T, 0))
