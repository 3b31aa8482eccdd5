"""Metric scale while the camera is tracked, on flights whose truth is exact."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aquamds_ros import Beam, Points
from aquamds_ros.core.pose import Pose
from aquamds_ros.scale.measurements import Odometry, Velocity
from support.flight import Flight, cruise, hover, slalom, stop_and_go
from support.synthetic import CAMERA

few = settings(max_examples=5)


def worst(flight, scales):
    """NaN, which passes no test, if a frame has no scale."""
    return np.abs(flight.errors(scales)).max()


def descent(seconds):
    return Pose(translation=(0, 0, max(3 - 0.5 * seconds, 1)))


@few
@given(st.floats(0.1, 10), st.floats(0, 90), st.sampled_from(["velocity", "odometry"]))
def test_travel_gives_a_scale_within_a_second(unit, tilt, sensor):
    flight = Flight(tilt=tilt, unit=unit)
    scales = flight.fly(getattr(flight, sensor), 3)
    assert worst(flight, scales[10:]) < 0.02 and scales[-1].source == sensor


@pytest.mark.parametrize("tilt", [20, lambda seconds: 30 + 25 * math.sin(seconds)])
def test_a_lever_arm_is_allowed_for_in_turns_and_on_a_tilting_camera(tilt):
    flight = Flight(slalom, tilt)
    assert worst(flight, flight.fly(flight.velocity, 6)[10:]) < 0.02
    naive = Flight(slalom, tilt)
    scales = naive.fly(lambda seconds: Velocity(naive.velocity(seconds).linear), 6)
    assert not worst(naive, scales[10:]) < 0.1


@pytest.mark.parametrize("offset", [-0.6, 0.3, 2.5])
def test_a_clock_offset_is_found(offset):
    flight = Flight(stop_and_go)

    def sense(seconds):
        # Stamped early by a clock that is behind, or late by a slow driver.
        stamp = seconds - max(offset, 0)
        flight.tracker.add(flight.velocity(stamp + offset), time=stamp)

    assert worst(flight, flight.fly(sense, 16)[120:]) < 0.025


def test_dropouts_spikes_and_jumps_do_not_move_it():
    flight = Flight(stop_and_go)

    def dvl(seconds):
        if not 3 < seconds < 5:
            return flight.velocity(seconds, noise=0.5 if flight.rng.random() < 0.05 else 0.01)

    assert worst(flight, flight.fly(dvl, 10)[30:]) < 0.04
    flight = Flight()

    def jumping(seconds):
        return Odometry(Pose(translation=(0.4 * (seconds // 2), 0, 0)) @ flight.pose(seconds))

    assert worst(flight, flight.fly(jumping, 10)[10:]) < 0.02


def test_a_hover_gives_no_scale_from_travel_and_says_so():
    flight = Flight(hover)
    assert not any(flight.fly(flight.velocity, 5))
    assert "too little travel" in flight.tracker.reason


def test_the_scale_is_carried_through_a_gap_only_while_its_error_is_small():
    flight = Flight()

    def drifting(seconds):
        return replace(flight.state(seconds), unit_variance=0.03**2 * seconds)

    scales = flight.fly(lambda t: flight.velocity(t) if t < 2 else None, 14, state=drifting)
    assert worst(flight, scales[10:80]) < 0.02 and scales[79].std > 2 * scales[19].std
    assert scales[-1] is None and "no usable measurement" in flight.tracker.reason
    assert flight.fly(flight.velocity, 15.5, 14, drifting)[-1]


def test_a_forward_camera_gets_its_scale_once_it_is_over_ground_that_it_has_seen():
    flight = Flight()
    assert not any(flight.fly(flight.altimeter, 2))
    assert "scale.flat_seabed" in flight.tracker.reason
    assert worst(flight, flight.fly(flight.altimeter, 7, 2)[25:]) < 0.02


def test_deep_water_under_the_sounder_is_not_matched_to_a_shelf_ahead():
    flight = Flight()
    assert not any(flight.fly(lambda seconds: flight.altimeter(seconds, 5), 3))


@pytest.mark.parametrize(("false", "seconds"), [(0.23, 1.5), (0.6, 1.5), (3, 1.5), (0.23, 3.9)])
def test_a_false_echo_never_replaces_the_scale_while_the_image_stands_still(false, seconds):
    flight = Flight(hover, 90)
    scales = flight.fly(lambda t: flight.altimeter(t, false if 5 <= t < 5 + seconds else 1), 10)
    assert np.nanmax(np.abs(flight.errors(scales))) < 0.02
    assert all(scales[3:65]) and all(scales[90:])


def test_a_false_start_gives_way_to_a_level_that_lasts_longer():
    flight = Flight(hover, 90)
    scales = flight.fly(lambda seconds: flight.altimeter(seconds, 0.3 if seconds < 1 else 1), 6)
    assert not any(scales[35:42]) and worst(flight, scales[45:]) < 0.02


def test_travel_outranks_a_false_echo_however_long_it_lasts():
    flight = Flight(tilt=90)
    scales = flight.fly(lambda t: [flight.altimeter(t, 0.23), flight.velocity(t)], 8)
    assert worst(flight, scales[10:]) < 0.02


def test_a_late_reading_is_matched_to_where_the_camera_was():
    flight = Flight(descent, 90)

    def late(seconds):
        flight.tracker.add(flight.altimeter(seconds - 3), time=seconds - 3)

    assert worst(flight, flight.fly(late, 6)[35:]) < 0.02


def test_a_sensor_that_is_stuck_at_one_value_does_not_drag_the_scale():
    flight = Flight(descent, 90)
    scales = flight.fly(lambda seconds: replace(flight.altimeter(seconds), distance=3.0), 6)
    assert np.nanmax(np.abs(flight.errors(scales))) < 0.12


def test_late_sparse_points_are_moved_with_the_camera():
    flight = Flight(descent, 90)
    rays = np.insert(CAMERA.rays((8, 6)).reshape(-1, 2), 2, 1, 1)

    def late(seconds):
        then = seconds - 0.6
        flight.tracker.add(Points(rays * descent(then).translation[2]), time=then)

    assert worst(flight, flight.fly(late, 2)[7:]) < 0.01


@pytest.mark.parametrize("error", [-20, 20, 90])
def test_a_wrong_mounting_is_named_and_gives_no_scale(error):
    flight = Flight()
    assert not any(flight.fly(lambda seconds: flight.velocity(seconds, tilt_error=error), 4))
    assert "mounting of velocity" in flight.tracker.contradiction
    assert flight.tracker.reason == flight.tracker.contradiction
    assert flight.fly(flight.velocity, 7, 4)[-1] and not flight.tracker.contradiction


def test_ranges_that_steadily_disagree_with_travel_point_to_the_calibration():
    flight = Flight(tilt=90)
    scales = flight.fly(lambda t: [flight.altimeter(t, 1.33), flight.velocity(t)], 6)
    assert not any(scales[25:]) and "calibration" in flight.tracker.contradiction


def test_turns_that_differ_from_the_vehicles_point_to_the_calibration():
    flight = Flight(slalom, 0)
    wrong = Flight(lambda t: cruise(t) @ Pose().interpolate(Pose(slalom(t).rotation), 1.33), 0)
    scales = flight.fly(flight.odometry, 8, state=wrong.state)
    assert not any(scales[60:]) and "calibration" in flight.tracker.contradiction


def test_the_odometry_may_withhold_the_scale():
    flight = Flight()
    flight.fly(flight.velocity, 2)
    flight.tracker.contradict("a wrong lens")
    assert not any(flight.fly(flight.velocity, 2.9, 2)) and flight.tracker.reason == "a wrong lens"
    assert flight.fly(flight.velocity, 3.5, 2.9)[-1]


def test_a_new_segment_takes_the_scale_over_and_the_metric_pose_does_not_jump():
    flight = Flight(tilt=90)
    before = flight.fly(flight.velocity, 3)
    flight.unit = 0.7
    lost = flight.fly(flight.velocity, 3.3, 3, lambda _: None)
    after = flight.fly(flight.velocity, 6, 3.3, lambda seconds: flight.state(seconds, 1))
    assert worst(flight, lost + after) < 0.03 and lost[0].egomotion is None
    first, last = before[-1].egomotion, after[-1].egomotion
    error = last.world_from_camera.translation - flight.pose(5.9).translation
    assert np.linalg.norm(error) < 2 * last.pose_covariance[0, 0] ** 0.5 < 0.6
    assert last.pose_covariance[0, 0] > first.pose_covariance[0, 0]


def test_pose_and_twist_are_in_metres_and_within_their_covariance():
    flight = Flight(slalom)
    egomotion = flight.fly(flight.velocity, 5)[-1].egomotion
    step = flight.pose(4.9).inverse() @ flight.pose(4.901)
    for found, truth, covariance, most in (
        (egomotion.linear, step.translation * 1e3, egomotion.twist_covariance[:3, :3], 0.05),
        (egomotion.angular, step.rotation_vector * 1e3, egomotion.twist_covariance[3:, 3:], 0.05),
        (
            egomotion.world_from_camera.translation,
            flight.pose(4.9).translation,
            egomotion.pose_covariance[:3, :3],
            0.1,
        ),
    ):
        error = found - truth
        assert error @ np.linalg.solve(covariance, error) < 14
        assert covariance.diagonal().max() < most**2


def test_a_measurement_that_is_not_finite_is_named_and_changes_nothing():
    flight = Flight()
    bad = [Velocity((math.nan, 0, 0)), Beam(2, (0, 0, 0)), Odometry(Pose(np.full(9, np.nan)))]
    assert not any(flight.fly(lambda _: bad, 0.2)) and "not finite" in flight.tracker.reason
    assert worst(flight, flight.fly(lambda t: [*bad, flight.velocity(t)], 3, 0.2)[10:]) < 0.02


@pytest.mark.parametrize("error", [0, 20, -20])
def test_the_relief_of_the_ground_shows_a_wrongly_aimed_altimeter(error):
    flight, turn = Flight(tilt=90), Pose.from_rotation_vector((math.radians(error), 0, 0))

    def height(x):
        return 0.25 * np.sin(2.5 * x)

    def state(seconds):
        flat = flight.state(seconds)
        points = flat.landmarks.points.copy()
        points[:, 2] = height(points[:, 0] * flight.unit) / flight.unit
        return replace(flat, landmarks=flat.landmarks._replace(points=points))

    def altimeter(seconds):
        camera = flight.pose(seconds).translation
        return Beam(camera[2] - height(camera[0]), turn.rotate((0, 0, 1)))

    scales = flight.fly(altimeter, 9, state=state)
    if error:
        assert not any(scales[60:])
        assert ("20 degrees further up" if error > 0 else "down") in flight.tracker.contradiction
    else:
        assert worst(flight, scales[5:]) < 0.06


@pytest.mark.parametrize("sensor", ["odometry", "altimeter"])
def test_photos_seconds_apart_get_a_scale_from_one_measurement_each(sensor):
    flight, scales = Flight(stop_and_go, 90), []
    for seconds in (0, 4, 6.5, 10, 14):
        flight.tracker.add(getattr(flight, sensor)(seconds))
        result, state = flight.result(seconds), flight.state(seconds)
        scales.append(flight.tracker.update(result, CAMERA, seconds, state))
    assert worst(flight, scales[2:]) < 0.02
