"""What is published, and with what confidence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import Beam, Points, Scale, ScaleTracker, metric_depth, point_cloud
from aquamds_ros.depth.validity import apply_scale
from aquamds_ros.ros import messages
from aquamds_ros.ros.sensor_kinds import xyz_of
from support.synthetic import CAMERA, floor, message, wall


def test_open_water_and_doubt_are_nan_and_nothing_is_infinite():
    result = floor()
    result.confidence[180:], result.relative_depth[150, 7] = 0.1, np.nan
    depth, confidence = apply_scale(result, CAMERA, Scale(2, ""))
    assert np.isnan(depth[:90]).all() and np.isnan(depth[180:]).all() and not np.isinf(depth).any()
    assert not confidence[:90].any() and confidence[150, 7] == 0
    assert np.allclose(depth[120:180], 2 * result.relative_depth[120:180], equal_nan=True)


@given(st.floats(0, 0.3), st.floats(0, 0.3))
def test_the_scales_error_adds_to_each_pixels_and_decides_what_is_published(own, std):
    result = wall()
    result.confidence[:] = 0.5 ** (own / 0.2)
    depth, confidence = apply_scale(result, CAMERA, Scale(1, "", std=std))
    assert np.allclose(confidence, 0.5 ** (np.hypot(own, std) / 0.2), 1e-3)
    assert (np.isnan(depth) == (confidence < 0.5)).all()


def over_a_floor(measurements):
    tracker = ScaleTracker()
    for index, measurement in enumerate(measurements):
        tracker.add(Beam(1.5 * 5**0.5, (0, 1, 2)), "down", certain=True)
        tracker.add(measurement)
        scale = tracker.update(floor(1.5), CAMERA, index / 10)
    return metric_depth(floor(1.5), CAMERA, scale)


def test_a_steady_echo_outranks_open_water_and_a_passing_one_does_not():
    def net(distance):
        return Beam(distance, (0, -0.28, 0.96), width=0.2)

    depth = over_a_floor(map(net, [2.0] * 4))
    assert depth[42, 128] == pytest.approx(1.92) and np.isnan(depth[42, 170])
    assert np.isnan(over_a_floor(map(net, [9.0, 0.5, 2.0, 2.0]))[:90]).all()


def test_a_sparse_point_outranks_open_water():
    on_floor = [(x, 1.5, 4) for x in np.linspace(-1, 1, 8)]
    depth = over_a_floor([Points(np.array([*on_floor, (0, -0.7, 2.4)]))])
    assert depth[42, 128] == pytest.approx(2.4) and np.isnan(depth[42, 140])


def test_the_cloud_lies_on_the_surface_with_colour_and_normals():
    result = floor(1.5)
    result.enhanced[:] = (10, 20, 30)
    depth = metric_depth(result, CAMERA, Scale(1, ""))
    cloud = point_cloud(result, CAMERA, depth)
    assert np.allclose(cloud["y"], 1.5, atol=1e-4) and np.isfinite(cloud["z"]).all()
    assert (cloud["rgb"] == 0x0A141E).all() and (cloud["normal_y"] == -1).all()
    thinned = point_cloud(result, CAMERA, depth, stride=4)
    assert len(thinned) == pytest.approx(len(cloud) / 16, rel=0.1)
    sent = message(messages.cloud(messages.header(0, "camera"), cloud))
    assert np.allclose(xyz_of(sent)[:, 2], cloud["z"])


def test_no_point_flies_between_two_surfaces():
    result = wall(2)
    result.relative_depth[:, 100:] = 6
    result.relative_depth[:, 100:104] = (2.4, 3.2, 4.2, 5.3)
    cloud = point_cloud(result, CAMERA, metric_depth(result, CAMERA, Scale(1, "")))
    assert set(cloud["z"]) == {2, 6}
