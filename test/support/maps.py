"""Comparing a map with the truth."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image
from plyfile import PlyData

from aquamds_ros.core.pose import Pose


class Alignment(NamedTuple):
    scale: float
    truth_from_map: Pose  # after the scale
    path_error: float  # RMS, over the path's length

    def transform(self, points):
        return self.truth_from_map.transform(self.scale * points)


def read_trajectory(folder):
    return np.loadtxt(folder / "trajectory.tum", ndmin=2)


def align(found, truth):
    """The similarity between two TUM trajectories, at the times that both have.

    The rotation is the mean of the poses', since a straight path leaves the roll about it open.
    The path error is that of the best similarity of the positions alone (Umeyama's).
    """
    nearest = np.abs(found[:, 0] - truth[:, :1]).argmin(1)
    shared = np.abs(found[nearest, 0] - truth[:, 0]) < 0.01
    found, truth = found[nearest[shared]], truth[shared]
    mine, true = (rows[:, 1:4] - rows[:, 1:4].mean(0) for rows in (found, truth))
    best = _nearest_rotation(true.T @ mine)
    scale = np.sum(true * (mine @ best.T)) / np.sum(mine**2)
    error = np.sqrt(np.mean(np.sum((scale * mine @ best.T - true) ** 2, 1)))
    turns = [
        Pose.from_quaternion(a[4:]).rotation @ Pose.from_quaternion(b[4:]).rotation.T
        for a, b in zip(truth, found, strict=True)
    ]
    rotation = _nearest_rotation(np.sum(turns, 0))
    shift = truth[:, 1:4].mean(0) - scale * rotation @ found[:, 1:4].mean(0)
    length = np.linalg.norm(np.diff(true, axis=0), axis=1).sum()
    return Alignment(scale, Pose(rotation, shift), error / length)


def _nearest_rotation(matrix):
    left, _, right = np.linalg.svd(matrix)
    return left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right


def read_mesh(folder):
    """Vertices, faces, colours and the header's comment, by a reader that is not ours."""
    ply = PlyData.read(folder / "mesh.ply", known_list_len={"face": {"vertex_indices": 3}})
    vertices, colours = (
        np.column_stack([ply["vertex"][name] for name in names])
        for names in ("xyz", ("red", "green", "blue"))
    )
    return vertices, np.array(ply["face"]["vertex_indices"]), colours, ply.comments[0]


def read_raster(path):
    """The values, the x and y of each pixel's centre, and the description."""
    with Image.open(path) as image:
        values, tags = np.array(image), dict(image.tag_v2)
    rows, columns = np.indices(values.shape[:2]) + 0.5
    (width, height, _), (left, top) = tags[33550], tags[33922][3:5]
    return values, left + columns * width, top - rows * height, tags[270]


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())
