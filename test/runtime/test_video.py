"""VideoPipeline in a rendered room, with a network whose errors are known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from aquamds_ros import AquaError, Camera, Pose, Velocity, VideoPipeline
from support.room import CAMERA, Film, cruise, render

SECOND = np.arange(11) / 10
LENSES = {
    "pinhole": CAMERA,
    "barrel": Camera(320, 240, 250, 245, 165, 115, (-0.25, 0.07, 0.002, -0.001, 0)),
    "fisheye": Camera(320, 240, 170, 170, 160, 120, (-0.03, 0.01, 0, 0), "equidistant"),
}
MAPS = ("enhanced", "relative_depth", "normals", "confidence", "open_water", "depth_std")


def degrees(first, second):
    return np.degrees(np.linalg.norm((first.inverse() @ second).rotation_vector))


@pytest.mark.parametrize("lens", LENSES)
def test_motion_corrects_the_networks_depth_and_normals(lens):
    film = Film(LENSES[lens])
    guess = film.errors(film.frame(0, cruise(0))).mean()
    result = film.play(SECOND[1:])[-1]
    errors = film.errors(result)
    assert guess > 0.08 and np.median(errors) < 0.01 and errors.mean() < guess / 3
    assert (errors < 2 * result.depth_std).mean() > 0.85 and result.measured.mean() > 0.6
    floor = np.median(result.normals[-25:, 100:200], (0, 1))
    assert floor @ cruise(1).rotation.T[:, 1] < -0.98
    unit = np.median(film.truth / result.relative_depth)
    assert result.pose.translation * unit == pytest.approx(cruise(1).translation, abs=0.03)
    assert degrees(result.pose, cruise(1)) < 0.3


def test_maps_follow_the_camera_between_runs_of_the_network():
    film = Film()
    for index in range(30):
        result = film.frame(index / 30, cruise(index / 20))
        if index > 20:
            assert np.median(film.errors(result)) < 0.012
            assert np.linalg.norm(result.normals, axis=2) == pytest.approx(1, abs=1e-3)
    assert film.network.runs == 10


def test_a_cut_runs_the_network_at_once():
    film = Film()
    film.frame(0, Pose())
    film.frame(0.01, Pose(), lambda time, rgb, depth: rgb.fill(10))
    assert film.network.runs == 2


@pytest.mark.parametrize("turn", [0, 0.4])
def test_a_hover_or_a_pure_turn_invents_no_travel_and_measures_nothing(turn):
    def path(time):
        return Pose.from_rotation_vector((0, turn * time, 0))

    film = Film()
    result = film.play(SECOND, path)[-1]
    assert degrees(result.pose, path(1)) < 0.4
    assert np.linalg.norm(result.pose.translation) < 0.01 * result.odometry.scene_depth
    assert result.odometry.parallax == 0 and not result.measured.any() and not result.fixed.any()
    assert np.median(result.depth_std) > 0.08


def test_photos_seconds_apart_are_matched():
    def path(time):
        return Pose.from_rotation_vector((0, -0.03 * time, 0.12 * time), (0.12 * time, 0, 0))

    film = Film()
    results = film.play([0, 3, 6], path)
    assert [result.odometry.segment for result in results] == [1, 1, 1]
    assert degrees(results[-1].pose, path(6)) < 0.5 and np.median(film.errors(results[-1])) < 0.02


def test_exposure_changes_and_dropped_frames_do_not_break_the_track():
    def flicker(time, rgb, depth):
        rgb[:] = rgb * (0.5 if round(time * 10) % 2 else 1.2)

    results = Film().play([0, 0.1, 0.2, 0.3, 0.7, 0.8, 1.5], edit=flicker)
    assert {result.odometry.segment for result in results} == {1}
    assert degrees(results[-1].pose, cruise(1.5)) < 0.3


@pytest.mark.parametrize(("blind", "segment"), [(0.2, 1), (0.9, 2)])
def test_it_says_when_it_is_lost_and_recovers(blind, segment):
    def silt(time, rgb, depth):
        if 0.25 < time < 0.25 + blind:
            rgb.fill(90)

    results = Film().play(np.arange(15) / 10, edit=silt)
    lost = results[3]
    assert (
        lost.pose is None and lost.status != "tracking" and np.isfinite(lost.relative_depth).all()
    )
    assert results[-1].status == "tracking" and results[-1].odometry.segment == segment


def test_a_wall_that_the_network_calls_open_water_is_found():
    film = Film()
    film.network.open_water = 0.9
    results = film.play(SECOND)
    assert np.isinf(results[0].relative_depth).all()
    assert (film.errors(results[-1]) < 0.05).mean() > 0.6


def test_a_fish_keeps_the_networks_depth():
    scales = (
        np.random.default_rng(1).integers(0, 255, (12, 16, 1), np.uint8).repeat(4, 0).repeat(4, 1)
    )

    def fish(time, rgb, depth):
        top = 10 + int(40 * time)
        rgb[top : top + 48, 200:264], depth[top : top + 48, 200:264] = scales, 1.5

    film = Film()
    result = film.play(SECOND, edit=fish)[-1]
    middle = np.s_[50:68, 172:198]
    assert not result.measured[middle].any()
    assert np.median(result.relative_depth[middle]) < 0.5 * np.median(result.relative_depth[:20])


def overlay(time, rgb, depth):
    cv2.putText(rgb, "DIVE 1556 m", (20, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
    rgb[-20:] = 0


def test_text_and_bars_get_no_depth_tracks_or_enhancement():
    result = Film().play(np.arange(18) / 10, edit=overlay)[-1]
    text, bar = cv2.resize(result.rgb[..., 0], (256, 192)) > 240, np.s_[-15:]
    assert (
        result.fixed[text].mean() > 0.75 and result.fixed[bar].all() and result.fixed.mean() < 0.18
    )
    assert np.isnan(result.relative_depth[result.fixed]).all()
    assert not result.confidence[result.fixed].any()
    assert not result.enhanced[-18:].any() and result.enhanced[100:200].min() >= 20
    column, row = (result.odometry.tracks.pixels * 0.8).astype(int).T
    assert result.fixed[row, column].mean() < 0.02


def test_a_users_mask_holds_from_the_first_frame():
    result = Film(mask=np.array([[0, 255, 255, 255]], np.uint8)).frame(0, Pose())
    assert result.fixed[:, :64].all() and not result.fixed[:, 65:].any()
    assert (result.enhanced[:, :80] == result.rgb[:, :80]).all()
    assert result.odometry.tracks.pixels[:, 0].min() > 80


def test_moving_snow_is_removed_between_runs_but_a_laser_dot_stays():
    def specks(time, rgb, depth):
        cv2.circle(rgb, (100, 40 + round(300 * time)), 1, (255, 255, 255), -1)
        cv2.circle(rgb, (200, 60), 1, (255, 255, 255), -1)

    for result in Film().play(np.arange(5) / 30, edit=specks)[1:]:
        assert result.enhanced[40 + round(300 * result.time), 100].max() < 200
        assert result.enhanced[60, 200].min() == 255


def test_results_do_not_depend_on_what_is_read_or_when():
    eager, times = Film(), np.arange(14) / 30
    first = [
        [getattr(eager.frame(time, cruise(2 * time)), MAPS[index % 6])]
        for index, time in enumerate(times)
    ]
    late = Film().play(times, lambda time: cruise(2 * time))
    for index in reversed(range(len(times))):
        assert np.array_equal(
            getattr(late[index], MAPS[index % 6]), first[index][0], equal_nan=True
        )


@pytest.mark.parametrize("setting", [{"camera": None}, {"motion": False}])
def test_with_no_calibration_or_no_motion_the_depth_is_the_networks(setting):
    film = Film()
    vars(film.video).update(setting)
    result = film.play(SECOND[:5])[-1]
    film.network.runs -= 1
    guess = film.network.infer(result.rgb, Camera.from_field_of_view(320, 240).rays((256, 192)))[1]
    assert result.pose is None and result.metric_depth is None and result.status != "tracking"
    assert result.relative_depth == pytest.approx(guess.depth, rel=0.03)


def test_a_velocity_gives_metric_depth():
    film = Film()
    for time in np.arange(25) / 10:
        film.video.add(Velocity(cruise(time).inverse().rotate((0.5, 0, 0.2))))
        result = film.frame(time, cruise(time))
    assert np.nanmedian(result.metric_depth / film.truth) == pytest.approx(1, abs=0.04)


def test_going_back_in_time_or_a_new_size_starts_a_new_segment():
    film = Film()
    assert film.play([1, 1.1])[-1].odometry.segment == 1
    assert film.frame(0, Pose()).odometry.segment == 2
    result = film.video(cv2.resize(render(CAMERA, Pose())[0], (160, 120)), 0.1)
    assert result.odometry.segment == 3 and result.camera.size == (160, 120)


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (64, 48)])
def test_noise_of_any_size_gives_no_measurement(size):
    video, rng = VideoPipeline(CAMERA, backend="cpu", threads=1), np.random.default_rng(0)
    for time in SECOND[:3]:
        result = video(rng.integers(0, 256, (*size, 3), np.uint8), time)
        assert result.enhanced.shape == (*size, 3) and not result.measured.any()


def test_bad_input_is_refused_and_loses_nothing():
    film = Film()
    rgb = film.frame(0, Pose()).rgb
    with pytest.raises(AquaError, match="time"):
        film.video(rgb, float("nan"))
    with pytest.raises(AquaError, match="uint8"):
        film.video(rgb / 255, 0.1)
    with pytest.raises(AquaError, match="mask"):
        film.video.mask = rgb
    assert film.frame(0.1, cruise(0.1)).odometry.segment == 1


@pytest.mark.parametrize(("distortion", "fault"), [((), ""), ((-0.25, 0.07, 0, 0), "distortion")])
def test_motion_exposes_a_wrong_calibration(distortion, fault):
    film = Film(replace(CAMERA, distortion=distortion))
    film.video.camera = CAMERA
    for time in np.arange(12) / 4:
        film.video.add(Velocity(cruise(time).inverse().rotate((0.5, 0, 0.2))))
        result = film.frame(time, cruise(time))
    assert fault in result.odometry.fault and bool(fault) == bool(result.odometry.fault)
    assert (result.metric_depth is None) == bool(fault)


def test_colours_settle_frame_by_frame():
    film, levels = Film(), []
    for index in range(16):
        film.network.offset = 20 if index else 0
        result = film.frame(index / 30, Pose())
        levels.append(result.enhanced.mean() - result.rgb.mean())
    assert (
        levels[0] == 0
        and levels[-1] > 17
        and 0 <= np.diff(levels).min() < np.diff(levels).max() < 5
    )


def test_turning_motion_on_changes_the_unit_with_the_pose():
    film = Film(motion=False)
    film.play(np.arange(4) / 30)
    film.video.motion = True
    result = film.frame(4 / 30, cruise(4 / 30))
    column, row = (result.odometry.tracks.pixels * 0.8).astype(int).T
    ratios = result.relative_depth[row, column] / result.odometry.tracks.depth
    assert np.median(ratios) == pytest.approx(1, abs=0.02)
