"""Metric scale with no visual odometry, on scenes whose depth is exact."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import Altitude, Beam, Points, ScaleTracker, metric_depth
from support.synthetic import CAMERA, floor, plane, wall


def factors(steps, tracker=None, start=0.0):
    """Each step is a result and a reading, 0.1 s after the last."""
    tracker, found = tracker or ScaleTracker(flat_seabed=True), []
    for index, (result, reading) in enumerate(steps):
        if reading:
            tracker.add(reading)
        scale = tracker.update(result, CAMERA, start + index / 10)
        found.append(scale and scale.factor)
    return found


def once(result, reading):
    tracker = ScaleTracker()
    tracker.add(reading, certain=True)
    return tracker.update(result, CAMERA, 0) or tracker.reason


@given(st.floats(0.2, 5), st.floats(-0.3, 0.3), st.floats(-0.2, 0.2))
def test_a_beam_in_the_image_allows_for_its_offset(unit, offset, slope):
    normal, direction = (
        np.array([0.3, 0, 1]) / math.hypot(0.3, 1),
        np.array([slope, 0, 1]) / math.hypot(slope, 1),
    )
    distance = (3 - normal[0] * offset) / (normal @ direction)
    assert once(
        plane(normal, 3, unit), Beam(distance, direction, (offset, 0, 0))
    ).factor == pytest.approx(unit, rel=0.01)


def test_a_wide_beam_measures_the_near_part_of_its_footprint():
    result = wall(4, unit=2)
    result.relative_depth[:, 135:] /= 2
    assert once(result, Beam(2, width=0.5)).factor == pytest.approx(2, rel=0.05)


@given(st.floats(0.2, 5), st.floats(0, 0.7), st.floats(0, 0.3))
def test_an_unseen_altimeter_is_matched_to_the_seabed(unit, tilt, below):
    down = np.array([0, math.cos(tilt), math.sin(tilt)])
    assert once(
        plane(down, 1.5, unit), Beam(1.5 - below, down, below * down)
    ).factor == pytest.approx(unit, rel=0.02)


def test_no_estimate_without_a_level_seabed_or_on_open_water():
    assert once(wall(), Altitude(2)) == "no seabed is in view"
    assert "not level" in once(plane((0, 1, 0.72), 2), Altitude(2))
    assert "open water" in once(floor(), Beam(5, (0, -0.2, 1)))


def test_sparse_points_bend_the_depth_to_fit_despite_outliers():
    rng, truth = np.random.default_rng(0), plane((0.4, 0, 1), 3).relative_depth
    row, column = rng.integers(0, (192, 256), (200, 2)).T
    xyz = (
        np.column_stack([CAMERA.rays((256, 192))[row, column], np.ones(200)])
        * truth[row, column, None]
    )
    xyz[:15] *= 3
    metres = metric_depth(wall(1), CAMERA, once(wall(1), Points(xyz)))
    assert np.abs(metres / truth - 1).mean() < 0.015


def test_it_starts_on_the_fourth_reading_and_goes_stale_after_a_second():
    found = factors([(wall(1), Beam(2))] * 4 + [(wall(1), None)] * 12)
    assert found[:3] == [None] * 3
    assert found[3:13] == pytest.approx([2] * 10, rel=0.01)
    assert found[14:] == [None] * 2


def test_the_scale_follows_the_networks_unit_between_readings():
    found = factors([(wall(2), Beam(2))] * 4 + [(wall(2, unit=unit), None) for unit in (1.5, 0.7)])
    assert found[-2:] == pytest.approx([1.5, 0.7], rel=0.01)


def test_metres_shrink_between_readings_as_a_wall_comes_nearer():
    def nearer(distance):
        result = wall(1)  # the network's unit hides the approach, and only the image shows it
        zoom = cv2.getRotationMatrix2D((127.5, 95.5), 0, 2 / distance)
        return replace(result, enhanced=cv2.warpAffine(result.enhanced, zoom, (256, 192)))

    distances = np.linspace(1.95, 1.6, 8)
    found = factors([(nearer(2), Beam(2))] * 4 + [(nearer(one), None) for one in distances])
    assert found[4:] == pytest.approx(distances, rel=0.03)


def test_bare_sand_carries_the_scale_by_its_depth_alone():
    bare = [replace(floor(unit=unit), enhanced=np.zeros((8, 8, 3), np.uint8)) for unit in (1, 2)]
    found = factors([(bare[0], Altitude(1.5))] * 4 + [(bare[1], None)])
    assert found[-1] == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("width", [60, 120, 170, 200])
def test_a_boulders_flat_top_is_not_taken_for_the_seabed(width):
    result = floor(1.5)
    result.relative_depth[125:, 40 : 40 + width] /= 2.4
    scale = once(result, Altitude(1.5))
    assert "boulder" in scale if isinstance(scale, str) else scale.factor == pytest.approx(1, 0.1)


def test_a_strip_of_seabed_does_not_start_a_scale():
    reading, open_floor, strip = Altitude(2, (0, 1, 1)), plane((0, 1, 1), 2), plane((0, 1, 1), 2)
    strip.relative_depth[:, 54:] *= 0.9
    strip.normals[:, 54:] = (-1, 0, 0)
    assert not any(factors([(strip, reading)] * 8))
    assert factors([(open_floor, reading)] * 4)[-1]


def test_a_stone_under_the_sounder_hardly_moves_the_scale():
    found = factors([(floor(1), Altitude(one)) for one in [1] * 20 + [0.75] * 8])
    assert found[-1] == pytest.approx(1, rel=0.03)


@given(st.lists(st.sampled_from([0, -1, math.nan, math.inf, 0.3, 9, 25]), min_size=1, max_size=8))
def test_a_run_of_bad_readings_does_not_move_it(bad):
    found = factors([(wall(1), Beam(distance)) for distance in [2] * 4 + bad + [2]])
    assert found[3:] == pytest.approx([2] * (len(bad) + 2), rel=0.01)


def test_scattered_readings_never_start_it():
    assert not any(factors([(wall(1), Beam(distance)) for distance in (1, 5, 2, 9, 0.5, 3) * 3]))


def test_an_abrupt_change_of_scene_stops_it_at_once():
    tracker = ScaleTracker()
    found = factors([(wall(1), Beam(2))] * 4 + [(wall(1, texture=1), None)], tracker)
    assert found[-2] and not found[-1]
    assert "scene changed" in tracker.reason


def test_a_ledge_under_the_sounder_makes_no_estimate():
    tracker = ScaleTracker(flat_seabed=True)
    found = factors([(floor(1), Altitude(1))] * 5 + [(floor(1), Altitude(4))] * 25, tracker)
    assert all(factor is None or factor == pytest.approx(1, rel=0.02) for factor in found)
    assert found[-1] is None and "disagree" in tracker.reason
    assert factors([(floor(1), Altitude(1))] * 5, tracker, start=3)[-1] == pytest.approx(
        1, rel=0.02
    )


def test_a_late_reading_is_matched_to_the_frame_that_it_measured():
    def last_factor(lag):
        tracker = ScaleTracker()
        for index in range(20):
            result = wall(2)
            # A fish swims into the beam.
            result.relative_depth[80:112, 110:146] = 1 if index >= 6 else 2
            tracker.add(Beam(2), lag=lag)
            scale = tracker.update(result, CAMERA, index / 10)
        return scale and scale.factor

    assert last_factor(0.8) == pytest.approx(1, rel=0.01)
    assert last_factor(0) is None


def test_an_unseen_altimeter_gives_no_scale_unless_the_seabed_is_said_to_be_flat():
    tracker, steps = ScaleTracker(), [(floor(1), Altitude(2))] * 6
    assert not any(factors(steps, tracker)) and "flat_seabed" in tracker.reason
    assert factors(steps)[-1] == pytest.approx(2, rel=0.02)


def test_a_false_echo_does_not_replace_the_scale():
    found = factors([(wall(1), Beam(distance)) for distance in [2] * 10 + [0.35] * 15 + [2]])
    assert [factor for factor in found if factor] == pytest.approx([2] * 18, rel=0.01)
