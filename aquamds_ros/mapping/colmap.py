"""Between this package's types and COLMAP's, whose pixel centres lie at halves."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.sparse import csr_matrix

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.pose import Pose

CAMERA_ID = 1
HALF_PIXEL = 0.5


def to_colmap(camera: Camera, calibrated: bool) -> pycolmap.Camera:
    """A lens that is still to be found gets one focal length and two radial terms."""
    centre = camera.cx + HALF_PIXEL, camera.cy + HALF_PIXEL
    terms = [*camera.distortion, *[0.0] * 8]
    if any(terms[8:]):
        raise InputError("a lens with thin-prism or tilt terms cannot be mapped; use 8 or fewer")
    if not calibrated:
        model, params = "RADIAL", [camera.fx, *centre, *terms[:2]]
    elif camera.distortion_model == "equidistant":
        model, params = "OPENCV_FISHEYE", [camera.fx, camera.fy, *centre, *terms[:4]]
    elif any(terms[4:]):
        model, params = "FULL_OPENCV", [camera.fx, camera.fy, *centre, *terms[:8]]
    else:
        model, params = "OPENCV", [camera.fx, camera.fy, *centre, *terms[:4]]
    return pycolmap.Camera(
        camera_id=CAMERA_ID,
        model=model,
        width=camera.width,
        height=camera.height,
        params=params,
        has_prior_focal_length=calibrated,
    )


def read_model(folder: Path) -> pycolmap.Reconstruction:
    return pycolmap.Reconstruction(folder)


def camera_of(model: pycolmap.Reconstruction) -> Camera:
    lens = model.camera(CAMERA_ID)
    terms = lens.params[lens.extra_params_idxs()].tolist()
    kind = {"OPENCV_FISHEYE": "equidistant", "FULL_OPENCV": "rational_polynomial"}
    return Camera(
        lens.width,
        lens.height,
        lens.focal_length_x,
        lens.focal_length_y,
        lens.principal_point_x - HALF_PIXEL,
        lens.principal_point_y - HALF_PIXEL,
        tuple(terms if lens.model_name in kind else [*terms, 0, 0, 0][:5]),
        kind.get(lens.model_name, "plumb_bob"),
    )


def pose_of(image: pycolmap.Image) -> Pose:
    """world_from_camera."""
    return Pose.from_matrix(image.cam_from_world().matrix()).inverse()


def keep_only(model: pycolmap.Reconstruction, view_ids: Iterable[int]) -> pycolmap.Reconstruction:
    part = pycolmap.Reconstruction(model)
    for view_id in set(model.reg_image_ids()) - set(view_ids):
        part.deregister_frame(part.image(view_id).frame_id)
    part.tear_down()
    return part


class Observations(NamedTuple):
    """The points that one view sees."""

    indices: Floats  # among the view's keypoints
    ids: Floats
    pixels: Floats
    points: Floats  # in the world


class SparseMap:
    """A finished reconstruction as arrays."""

    def __init__(self, model: pycolmap.Reconstruction) -> None:
        self.camera = camera_of(model)
        self.poses = {i: pose_of(model.image(i)) for i in sorted(model.reg_image_ids())}
        ids = np.array(sorted(model.point3D_ids()))
        self.points = np.array([model.point3D(i).xyz for i in ids.tolist()])
        self.seen: dict[int, Observations] = {}
        for view_id in self.poses:
            image = model.image(view_id)
            found = image.get_observation_points2D()
            rows = np.searchsorted(ids, [point.point3D_id for point in found])
            pixels = np.array([point.xy for point in found], np.float32).reshape(-1, 2)
            indices = np.array(image.get_observation_point2D_idxs(), np.int32)
            self.seen[view_id] = Observations(indices, rows, pixels - HALF_PIXEL, self.points[rows])

    def move(self, new_from_old: Pose, factor: float) -> None:
        """Scale, and then move."""
        self.poses = {i: new_from_old @ pose.scaled(factor) for i, pose in self.poses.items()}
        self.points = new_from_old.transform(factor * self.points)
        self.seen = {
            i: seen._replace(points=self.points[seen.ids]) for i, seen in self.seen.items()
        }

    def depths(self, view_id: int) -> Floats:
        return self.poses[view_id].inverse().transform(self.seen[view_id].points)[:, 2]

    def shared_points(self) -> csr_matrix:
        """How many points each two views share, in the order of `poses`."""
        ids = [seen.ids for seen in self.seen.values()]
        starts = np.cumsum([0, *map(len, ids)])
        sees = csr_matrix((np.ones(starts[-1]), np.concatenate(ids), starts))
        return sees @ sees.T

    def points_at(self, view_id: int, keypoints: Floats) -> Floats:
        """The row in `points` of each keypoint, or -1."""
        seen = self.seen[view_id]
        rows = np.full(max(seen.indices.max(initial=0), keypoints.max(initial=0)) + 1, -1)
        rows[seen.indices] = seen.ids
        return rows[keypoints]
