"""Simulated dives: that their truth is true, and that metric depth comes out of them."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

pytest.importorskip("torch")

from aquamds_ros import Camera
from aquamds_ros.core.pose import Pose
from aquamds_synthesis.simulator.dive import Dive
from aquamds_synthesis.simulator.foreground import DriftingSnow
from aquamds_synthesis.simulator.routes import BARRIER_X
from support.synthetic import message

SIZE = (96, 72)


def world_points(dive, seconds):
    depth = dive.frame(seconds)[1]
    depth[np.isinf(depth)] = np.nan
    return dive.pose(seconds).transform(
        np.dstack([dive.camera.rays(SIZE) * depth[..., None], depth])
    )


def moved_share(dive, first, second):
    """Of the first frame's points, those that the second frame sees clean through."""
    points = dive.pose(second).inverse().transform(world_points(dive, first)).reshape(-1, 3)
    points = points[points[:, 2] > 0.1]
    column, row = np.rint(dive.camera.project(points)).astype(int).T
    shown = (column >= 0) & (column < SIZE[0]) & (row >= 0) & (row < SIZE[1])
    nearest = cv2.erode(dive.frame(second)[1], np.ones((3, 3), np.uint8))
    return np.mean(nearest[row[shown], column[shown]] > 1.05 * points[shown, 2])


def test_poses_and_depth_describe_one_rigid_scene_in_which_only_fish_move():
    def dive(*hazards):
        return Dive(4, SIZE, "oblique", route="manoeuvres", hazards=["tilt", *hazards])

    still, fishy = dive(), dive("fish")
    assert moved_share(still, 3, 4) < 0.003
    fixed = still.pose(0)
    fishy.pose = still.pose = lambda _: fixed
    assert np.array_equal(still.frame(0)[1], still.frame(1)[1])
    assert 0.002 < np.mean(fishy.frame(0)[1] != fishy.frame(1)[1]) < 0.3


def test_manoeuvres_hover_turn_on_the_spot_and_repeat_smoothly():
    dive = Dive(4, SIZE, route="manoeuvres")
    poses = [dive.pose(seconds, "base_link") for seconds in np.arange(0, 14, 0.1)]
    speeds = np.linalg.norm(np.diff([pose.translation for pose in poses], axis=0), axis=1) * 10
    assert speeds[:30].min() > 0.4 > 0.05 > speeds[46:84].max()
    assert np.abs(np.diff(speeds)).max() < 0.08
    assert np.degrees((poses[55].inverse() @ poses[75]).rotation_vector[2]) == pytest.approx(
        30, 0.1
    )


@pytest.mark.parametrize(("route", "least", "most"), [("wall", 0.9, 1), ("net", 0.2, 0.45)])
def test_an_approach_ends_before_its_barrier(route, least, most):
    x = world_points(Dive(3, SIZE, route=route), 30)[:36, :, 0]
    assert least < np.mean(np.abs(x - BARRIER_X) < 1e-3) <= most


def test_an_overlay_stays_put_and_has_no_true_depth():
    dive = Dive(4, (160, 120), hazards=["overlay"])
    (first, depth), (second, _) = dive.frame(0), dive.frame(0.9)
    hidden = np.isnan(depth)
    assert 0.02 < hidden.mean() < 0.1 and np.array_equal(first[hidden], second[hidden])


def test_snow_keeps_its_place_in_the_water_and_is_hidden_by_surfaces():
    snow, camera = DriftingSnow(np.random.default_rng(0), 20), Camera.from_field_of_view(320, 240)
    before, after = snow.positions(0, np.zeros(3)), snow.positions(1, np.array([0.5, 0, 0]))
    steps = np.linalg.norm(after - before, axis=1)[np.abs(before).max(1) < 1.5]
    assert steps.min() > 0.01 and steps.max() < 0.2
    black = np.zeros((240, 320, 3), np.uint8)
    far, near = (
        snow.draw(black, np.full((240, 320), depth), camera, np.eye(4), 0).sum()
        for depth in (9, 0.1)
    )
    assert far > 0 == near


def test_the_sensors_agree_with_the_true_path_but_not_exactly():
    dive = Dive(4, SIZE)
    records = [(topic, message(spec)) for topic, _, spec in dive.messages(2, 0.2, True, True, True)]
    locked = [one for topic, one in records if topic == "/dvl" and one.beam_velocities_valid]
    speeds = np.array([one.speed_gnd for one in locked])
    assert 15 < len(locked) < 41 and np.median(speeds) == pytest.approx(0.5, abs=0.04)
    assert 0.005 < np.median(np.abs(np.diff(speeds))) < 0.03
    end = [one for topic, one in records if topic == "/odometry"][-1].pose.pose.position
    true = Pose(translation=-dive.pose(0, "base_link").translation) @ dive.pose(5, "base_link")
    assert 0.002 < np.linalg.norm(true.translation - (end.x, end.y, end.z)) < 0.12


def test_each_sensor_of_a_simulated_bag_gives_metric_depth(aquamds, tmp_path):
    dive = tmp_path / "dive"
    words = "--bag", "--dvl", "--odometry", "--frames=16", "--seed=9", "--look=down"
    aquamds("simulate", "-o", dive, *words)
    for source in ("range", "dvl", "odometry"):
        out = tmp_path / source
        aquamds("run", dive, "-o", out, "--outputs=depth", f"--param=scale.source:={source}")
        with AnyReader([dive, out]) as bags:
            last = {c.topic: bags.deserialize(data, c.msgtype) for c, _, data in bags.messages()}
        truth, depth = (
            last[topic].data.view("f4").reshape(last[topic].height, -1)
            for topic in ("/truth/depth", "/aquamds/depth/image")
        )
        errors = np.abs(cv2.resize(depth, (320, 240)) / truth - 1)
        assert np.nanmean(errors) < 0.06 and np.isnan(errors).mean() < 0.2, source


def test_sigterm_leaves_no_worker_behind(tmp_path):
    words = "simulate", "-o", tmp_path, "--frames=5000", "--size=64x48", "--workers=2"
    command = [sys.executable, "-m", "aquamds_ros", *words]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    try:
        while not any(tmp_path.glob("train/*.json")):
            assert process.poll() is None
            time.sleep(0.1)
        process.terminate()
        process.communicate(timeout=120)  # the pipe stays open for as long as any worker lives
        assert process.returncode == 130
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
