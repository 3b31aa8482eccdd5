"""Joining views that share no point with two others, as an overlap under 50% gives.

Two views alone leave the length of their baseline open. Flat ground that goes on settles it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import numpy as np
import pycolmap

from aquamds_ros.mapping.adjustment import MAX_ERROR
from aquamds_ros.mapping.colmap import CAMERA_ID
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES
from aquamds_ros.mapping.planes import fit_plane

_FLAT = 0.015  # the ground's scatter about a plane, over its distance
_ON_THE_PLANE = 0.6  # share of the matches that must fit it
_WITNESS_POINTS = 40  # of those shared with each neighbour
_WITNESS_BASELINE = 0.1  # of the ground's distance
_WITNESS_IDS = 2**30  # above every view's


class Bridge(NamedTuple):
    known: int
    new: int


def pose_from_plane(
    model: pycolmap.Reconstruction, graph: pycolmap.CorrespondenceGraph, bridge: Bridge
) -> pycolmap.Rigid3d | None:
    """The new view's pose, if its matches lie on the plane of the known view's points."""
    image, lens = model.image(bridge.known), model.camera(CAMERA_ID)
    seen = [model.point3D(point.point3D_id).xyz for point in image.get_observation_points2D()]
    if len(seen) < FEWEST_MATCHES:
        return None
    plane = fit_plane(image.cam_from_world() * np.array(seen))
    distance = plane.centre @ plane.normal
    if plane.scatter > _FLAT * abs(distance):
        return None
    matches = graph.extract_matches_between_images(*bridge)
    before, after = (
        np.array([model.image(view_id).point2D(index).xy for index in indices])
        for view_id, indices in zip(bridge, matches.T.tolist(), strict=True)
    )
    rays = np.asarray(lens.cam_ray_from_img(before))
    points = image.cam_from_world().inverse() * (rays * (distance / (rays @ plane.normal))[:, None])
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.ransac.max_error, options.ransac.random_seed = 2 * MAX_ERROR, 0
    found = pycolmap.estimate_and_refine_absolute_pose(after, points, lens, options)
    enough = max(FEWEST_MATCHES, _ON_THE_PLANE * len(matches))
    return found["cam_from_world"] if found and found["num_inliers"] >= enough else None


@contextmanager
def held_flat(model: pycolmap.Reconstruction, bridges: list[Bridge]) -> Iterator[None]:
    """Keep the ground flat across each bridge, whose length would else absorb a loop's drift.

    COLMAP's adjustment knows only reprojection errors. So each end of a bridge gets a virtual
    view, which sees the points that it shares with each neighbour as they would lie on one plane.
    """
    beside = {view_id + step for bridge in bridges for view_id in bridge for step in (-1, 0, 1)}
    ends = sorted(beside.intersection(model.reg_image_ids()))
    pinhole = pycolmap.Camera.create_from_model_name(
        _WITNESS_IDS, "SIMPLE_PINHOLE", model.camera(CAMERA_ID).mean_focal_length(), 2, 2
    )
    model.add_camera_with_trivial_rig(pinhole)
    witnesses = [_WITNESS_IDS + view_id for view_id in ends if _add_witness(model, view_id)]
    yield
    for number in witnesses:
        model.deregister_frame(number)
    model.tear_down()


def _add_witness(model: pycolmap.Reconstruction, view_id: int) -> bool:
    shared = defaultdict(list)  # the view's points, by their farthest other view
    for seen in model.image(view_id).get_observation_points2D():
        others = (element.image_id for element in model.point3D(seen.point3D_id).track.elements)
        real = (other for other in others if other < _WITNESS_IDS)
        shared[max(real, key=lambda other: abs(other - view_id))].append(seen.point3D_id)
    groups = [
        ids[:: len(ids) // _WITNESS_POINTS + 1]
        for ids in sorted(shared.values(), key=len, reverse=True)
        if len(ids) >= FEWEST_MATCHES
    ]
    if len(groups) < 2:
        return False
    pose, number = model.image(view_id).cam_from_world(), _WITNESS_IDS + view_id
    points = [pose * np.array([model.point3D(i).xyz for i in ids]) for ids in groups]
    plane = fit_plane(points[0])
    distance = plane.centre @ plane.normal
    if any(fit_plane(group).scatter > _FLAT * abs(distance) for group in points):
        return False
    level = np.vstack([group * distance / np.median(group @ plane.normal) for group in points])
    shift = pycolmap.Rigid3d(pycolmap.Rotation3d(), np.array([_WITNESS_BASELINE * distance, 0, 0]))
    pixels = np.asarray(model.camera(_WITNESS_IDS).img_from_cam(shift * level))
    image = pycolmap.Image(f"witness {number}", pixels, _WITNESS_IDS, number)
    model.add_image_with_trivial_frame(image, shift * pose)
    for index, point_id in enumerate(chain(*groups)):
        model.add_observation(point_id, pycolmap.TrackElement(number, index))
    return True
