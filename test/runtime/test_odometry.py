"""The parts of the odometry, on exact data."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aquamds_ros import Camera, Pose
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.warp import Warp
from aquamds_ros.odometry.bundle import DepthPrior, adjust
from aquamds_ros.odometry.images import tracking_image
from aquamds_ros.odometry.odometry import Odometry
from aquamds_ros.odometry.resection import resect
from aquamds_ros.odometry.window import KEYFRAMES
from support.room import CAMERA, render

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def scene(rng, count=120):
    return rng.uniform((-2, -1.5, 2), (2, 1.5, 5), (count, 3))


def rays_of(points):
    return points[..., :2] / points[..., 2:]


@seeded
@given(seeds, st.sampled_from([4, 5, 8, 12, 14]))
def test_projection_agrees_with_opencv(seed, count):
    rng = np.random.default_rng(seed)
    model = "plumb_bob" if count < 8 else "rational_polynomial"
    camera = Camera(640, 480, 500, 480, 310, 250, tuple(rng.uniform(-0.02, 0.02, count)), model)
    points, still = scene(rng), np.zeros(3)
    theirs = cv2.projectPoints(points, still, still, camera.matrix, np.array(camera.distortion))[0]
    assert camera.project(points) == pytest.approx(theirs[:, 0], abs=1e-6)
    fisheye = Camera(640, 480, 300, 310, 320, 240, camera.distortion[:4], "equidistant")
    assert fisheye.unproject(fisheye.project(points)) == pytest.approx(rays_of(points), abs=1e-6)


@seeded
@given(seeds)
def test_resection_ignores_outliers_and_depths_that_are_only_guessed(seed):
    rng = np.random.default_rng(seed)
    points, pose = scene(rng), Pose.from_rotation_vector(*rng.normal(0, [[0.03], [0.1]], (2, 3)))
    rays, std = rays_of(pose.transform(points)), np.where(np.arange(120) % 2, 0.01, 0.5)
    rays[:20] += rng.choice([-1, 1], (20, 2)) * rng.uniform(0.03, 0.1, (20, 2))
    guessed = points * np.exp(rng.normal(0, std / 3))[:, None]
    found = resect(guessed, std, rays, np.full(120, 1 / 400), Pose())
    assert found.camera_from_keyframe.matrix == pytest.approx(pose.matrix, abs=0.005)
    assert np.median(found.errors[:20]) > 10 > found.errors[20:].max()


@seeded
@given(seeds)
def test_bundle_adjustment_mends_the_priors_relief_and_knows_its_error(seed):
    rng = np.random.default_rng(seed)
    points = scene(rng)
    poses = [
        Pose.from_rotation_vector((0, 0.02 * k, 0), (-0.15 * k, 0.02 * k, 0)) for k in range(4)
    ]
    rays = rays_of(np.array([pose.transform(points) for pose in poses]))
    rays += rng.normal(0, 0.5 / 400, rays.shape)
    truth = np.log(points[:, 2])
    relief = truth - truth.mean()
    guess = truth + 0.3 * relief + rng.normal(0, 0.05, 120)
    prior = DepthPrior(guess, np.full(120, 0.15), 0.3 * relief[:, None], np.zeros(1))
    start = points * np.exp(guess - truth)[:, None]
    found = adjust(poses, start, rays, np.full((4, 120), 400.0), np.zeros(120, int), prior)
    errors = np.log(found.points[:, 2]) - truth
    errors -= errors.mean()
    assert errors.std() < 0.03 and 0.4 < (errors / found.std).std() < 1.6


def test_a_warp_gives_what_the_moved_camera_sees():
    pose = Pose.from_rotation_vector((0.01, 0.03, 0.02), (0.05, 0, 0.1))
    (_, before), (_, after) = render(CAMERA, Pose()), render(CAMERA, pose)
    warp = Warp(CAMERA, cv2.resize(np.log(before), (64, 48)), pose.inverse())
    errors = np.abs(warp.log_depth(np.log(before)) - np.log(after))[warp.shown(CAMERA.size)]
    assert np.percentile(errors, 90) < 0.003 < np.median(np.abs(np.log(before / after)))


def test_measurements_that_conflict_keep_the_surer_and_grow_doubtful():
    first = DepthMap(np.float32([1, 1, 1, 1]), np.float32([0.02, 0.01, np.inf, np.inf]))
    second = DepthMap(np.float32([1.02, 1.6, 2, 2]), np.float32([0.02, 0.05, 0.03, np.inf]))
    merged = first.merged(second)
    assert merged.log_depth == pytest.approx([1.01, 1, 2, 1])
    assert merged.std == pytest.approx([0.02, 0.2, 0.03, np.inf])


def test_memory_is_bounded_and_the_unit_holds_over_a_long_path(monkeypatch):
    monkeypatch.setattr("aquamds_ros.odometry.window._MOST_LANDMARKS", 400)
    odometry, units = Odometry(CAMERA), []
    for index in range(50):
        rgb, depth = render(CAMERA, Pose(translation=(0.2 * index, 0, 0)))
        prior = DepthMap(np.log(depth) + 0.01 * index, np.full_like(depth, 0.1))
        state = odometry.update(tracking_image(rgb), index / 10, lambda prior=prior: prior)
        column, row = np.rint(state.tracks.pixels).astype(int).T
        units.append(np.median(state.tracks.depth / depth[row, column]))
    assert state.segment == 1 and np.ptp(units[3:]) < 0.02
    assert len(odometry.window.keyframes) == KEYFRAMES and len(odometry.window.points) < 1000
    assert len(state.landmarks.points) == 400
