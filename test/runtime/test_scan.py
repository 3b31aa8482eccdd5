"""The level scan, on scenes of planes with known answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.depth.scan import Band, Surfaces, level_scan, levelling

RAYS = Camera.from_field_of_view(640, 480, 80).rays((256, 192))
BAND = Band(-0.4, 0.4, 4.0)
AHEAD = slice(160, 201)  # 20 degrees either way
UP, FACING = (0, 0, 1), (-1, 0, 0)


def mount(tilt=0.0, yaw=0.0):
    """level_from_camera, 0.2 m ahead of the origin."""
    turn = Pose.from_rotation_vector((0, 0, math.radians(yaw)))
    tip = Pose.from_rotation_vector((0, math.radians(tilt), 0), (0.2, 0, 0))
    return turn @ tip @ Pose(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]))


def scene(pose, *planes, visibility=8.0):
    """Each plane is a normal and a point, in the level frame."""
    directions = pose.rotate(np.dstack([RAYS, np.ones(RAYS.shape[:2])]))
    depth, normals = np.full(RAYS.shape[:2], np.inf, np.float32), np.zeros_like(directions)
    for normal, point in planes:
        z = (point - pose.translation) @ normal / (directions @ normal)
        nearer = (z > 0) & (z < np.minimum(depth, visibility))
        depth[nearer], normals[nearer] = z[nearer], pose.inverse().rotate(normal)
    return Surfaces(RAYS, depth, normals, np.isfinite(depth), np.isfinite(depth))


@given(st.floats(-15, 25), st.integers(-150, 150), st.floats(1, 3.5))
def test_a_wall_has_its_range_at_any_tilt_and_heading(tilt, yaw, distance):
    pose, ahead = mount(tilt, yaw), mount(0, yaw).rotate((0, 0, 1))
    ranges = level_scan(scene(pose, (UP, (0, 0, -0.3)), (-ahead, distance * ahead)), pose, BAND)
    angles = np.arange(-20, 21)
    assert ranges[180 + yaw + angles] == pytest.approx(distance / np.cos(np.radians(angles)), 0.01)
    assert np.isnan(ranges[yaw % 360])


def test_the_seabed_is_no_obstacle_until_it_rises_to_the_vehicle():
    pose = mount(15)
    assert np.isposinf(level_scan(scene(pose, (UP, (0, 0, -0.3))), pose, BAND)[AHEAD]).all()
    slope = (-math.sin(0.3), 0, math.cos(0.3)), (2.5, 0, 0)
    keel = 2.5 - 0.2 / math.tan(0.3)
    assert level_scan(scene(pose, slope), pose, BAND)[180] == pytest.approx(keel, abs=0.1)


def test_a_direction_is_unknown_unless_surfaces_were_measured_to_the_scans_reach():
    pose, seabed = mount(15), (UP, (0, 0, -1))
    assert np.isnan(level_scan(scene(pose), pose, BAND)).all()
    assert np.isnan(level_scan(scene(pose, seabed, visibility=2.5), pose, BAND)).all()
    clear = scene(pose, seabed)
    assert np.isnan(level_scan(clear._replace(measured=~clear.measured), pose, BAND)).all()
    # This camera sees the seabed 4 m ahead, and nothing of the band above it.
    steep = mount(55)
    assert np.isnan(level_scan(scene(steep, (UP, (0, 0, -3))), steep, BAND)).all()


@pytest.mark.parametrize("background", [(UP, (0, 0, -1)), (FACING, (3.5, 0, 0))])
def test_a_rope_blocks_its_direction_and_a_doubtful_one_is_never_cleared(background):
    pose = mount()
    surfaces = scene(pose, background)
    surfaces.depth[:110, 128], surfaces.normals[:110, 128] = 1.3, (0, 0, -1)
    surfaces.depth[96, 100] = 0.5  # a speck
    surfaces.trusted[:110, 128] = surfaces.trusted[96, 100] = True
    ranges = level_scan(surfaces, pose, BAND)
    assert ranges[180] == pytest.approx(1.5, 0.01) and (np.delete(ranges[AHEAD], 20) > 3.4).all()
    surfaces.trusted[:110, 128] = False
    assert np.isnan(level_scan(surfaces, pose, BAND)[180])


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_levelling_stands_up_upright_and_keeps_the_heading(x, y):
    up = np.array([x, y, 1]) / math.hypot(x, y, 1)
    assert levelling(up).rotate(up) == pytest.approx(UP, abs=1e-9)
    assert levelling(up).rotate((1, 0, 0))[1] == pytest.approx(0, abs=1e-9)
