"""A pose for every frame: the views' own, and by PnP for the video frames between them."""

from typing import NamedTuple

import numpy as np

from aquamds_ros.core.pose import Pose
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES
from aquamds_ros.mapping.views import ViewStore
from aquamds_ros.odometry.resection import resect


class Placed(NamedTuple):
    time: float  # the input's own
    position: float  # seconds from the start of a recording
    view_id: int  # this frame's, or the next one
    world_from_camera: Pose


def place_frames(sparse: SparseMap, views: ViewStore) -> list[Placed]:
    frames = []
    for view_id, pose in sparse.poses.items():
        view = views[view_id]
        if view.segment is not None:
            frames += _frames_before(view_id, sparse, views)
        frames.append(Placed(view.time, view.position, view_id, pose))
    return frames


def path_length(frames: list[Placed]) -> float:
    """From view to view, since the jitter of every frame would add up."""
    centres = {frame.view_id: frame.world_from_camera.translation for frame in frames}
    return float(np.linalg.norm(np.diff(list(centres.values()), axis=0), axis=1).sum())


def _frames_before(view_id: int, sparse: SparseMap, views: ViewStore) -> list[Placed]:
    rows: dict[int, int] = {}  # of each track's point
    for other in (view_id - 1, view_id):
        if other in sparse.poses and views[other].segment == views[view_id].segment:
            keypoints, ids = views.read(other, "keypoints", "track_ids")
            found = sparse.points_at(other, len(keypoints) + np.arange(len(ids)))
            rows.update(zip(ids[found >= 0].tolist(), found[found >= 0].tolist(), strict=True))
    times, counts, ids, pixels = views.read(
        view_id, "frame_times", "frame_counts", "frame_ids", "frame_pixels"
    )
    frames, pose = [], sparse.poses[view_id].inverse()
    for (time, position), end, count in reversed(
        list(zip(times, counts.cumsum(), counts, strict=True))
    ):
        found = np.array([rows.get(track, -1) for track in ids[end - count : end].tolist()])
        if (found >= 0).sum() >= FEWEST_MATCHES:
            rays = sparse.camera.unproject(pixels[end - count : end][found >= 0])
            points, ones = sparse.points[found[found >= 0]], np.ones(len(rays))
            # `resect` wants the points in a nearby camera's frame, with their depths' errors.
            step = resect(
                pose.transform(points), 1e-3 * ones, rays, ones / sparse.camera.fx, Pose()
            )
            pose = step.camera_from_keyframe @ pose
            frames.append(Placed(time, position, view_id, pose.inverse()))
    return frames[::-1]
