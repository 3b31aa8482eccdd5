"""`aquamds run` on images and video."""

import csv
import json
import os
import signal
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData

from aquamds_ros import Camera
from aquamds_ros.io import images
from aquamds_ros.io.calibration import write_calibration
from aquamds_ros.replay import sinks
from support.footage import read_video, shades, write_video
from support.synthetic import CAMERA, small


@pytest.fixture
def photo(tmp_path, dive):
    Image.fromarray(dive[0]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def test_an_image_gives_files_that_other_tools_read(aquamds, photo, tmp_path, pipeline, dive):
    metric = (
        "-p",
        "camera.field_of_view:=70",
        "-p",
        "scale.altitude:=2",
        "-p",
        "scale.camera_tilt:=20",
    )
    aquamds("run", photo, "-o", tmp_path / "out", *metric)
    result = pipeline(dive[0], Camera.from_field_of_view(640, 480, 70))
    assert np.array_equal(Image.open(tmp_path / "out/enhanced/photo.png"), result.enhanced)
    relative = np.asarray(Image.open(tmp_path / "out/relative/photo.tiff"))
    assert np.allclose(relative, result.relative_depth, rtol=1e-4)
    normals = np.asarray(Image.open(tmp_path / "out/normals/photo.png")) / 127.5 - 1
    assert np.abs(normals - result.normals).mean() < 0.03
    points = PlyData.read(tmp_path / "out/points/photo.ply")["vertex"]
    assert np.median(points["y"] * 0.94 + points["z"] * 0.342) == pytest.approx(2, rel=0.15)
    assert np.median(points["ny"]) < -0.7


def test_a_folder_as_people_have_it(aquamds, tmp_path, dive):
    folder, image = tmp_path / "Plongée 1", Image.fromarray(small(dive[0], (61, 47)))
    (folder / "day 2").mkdir(parents=True)
    for name in ("frame10.JPG", "frame2.jpeg", "a.jpg", "a.png", "day 2/épave.1.BMP"):
        image.save(folder / name)
    for name in (".DS_Store", "Thumbs.db", "._a.jpg", "notes.txt"):
        (folder / name).write_bytes(b"junk")
    names = ["a.jpg", "a.png", "frame2", "frame10", "day 2/épave.1"]
    assert sorted(images.find_images(folder)) == sorted(names)
    assert [name for name in images.find_images(folder) if "frame" in name] == [
        "frame2",
        "frame10",
    ]
    for output in ("results", "again"):
        aquamds("run", folder, "-o", folder / output)
        assert json.loads((folder / output / "summary.json").read_text())["frames"] == 5
        assert all((folder / output / "enhanced" / f"{name}.png").exists() for name in names)


def test_a_bad_image_is_skipped_counted_and_told_by_the_status(aquamds, photo, tmp_path):
    (tmp_path / "in").mkdir()
    photo.rename(tmp_path / "in/good.png")
    (tmp_path / "in/bad.jpg").write_bytes(b"\xff\xd8 not really")
    printed = aquamds("run", tmp_path / "in", "-o", tmp_path / "out", status=3)
    assert "bad.jpg" in printed.err and "1 skipped" in printed.out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.jpg", "does not exist"),
        ("bad.jpg", "not a readable"),
        ("bad.mp4", "not a readable"),
        ("bad.mcap", "no readable message"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_output(aquamds, tmp_path, name, cause):
    if name != "gone.jpg":
        (tmp_path / name).write_bytes(b"junk")
    (line,) = aquamds("run", tmp_path / name, "-o", tmp_path / "out", status=1).err.splitlines()
    assert name in line and cause in line
    assert not (tmp_path / "out").exists()


def test_video_keeps_every_frame_and_its_uneven_timing(aquamds, tmp_path, dive, pipeline):
    times = [0, 33, 50, 200, 210, 500, 533]
    write_video(tmp_path / "in.mp4", [small(rgb, (321, 241)) for rgb in dive[:7]], times)
    aquamds("run", tmp_path / "in.mp4", "-o", tmp_path / "out")
    for name in ("preview.mp4", "enhanced.mp4"):
        frames = read_video(tmp_path / "out" / name)
        assert [round(frame.time * 1000) for frame in frames] == times
        assert frames[0].format.name == "yuv420p"
    expected = pipeline(read_video(tmp_path / "in.mp4")[0].to_ndarray(format="rgb24")).enhanced
    assert (
        np.abs(frames[0].to_ndarray(format="rgb24")[:241, :321].astype(int) - expected).mean() < 4
    )

    aquamds(
        "run",
        tmp_path / "in.mp4",
        "-o",
        tmp_path / "part",
        "--start=0.04",
        "--end=0.51",
        "--stride=2",
        "--format=pictures",
    )
    with (tmp_path / "part/frames.csv").open() as rows:
        assert [row["frame"] for row in csv.DictReader(rows)] == ["000002", "000004"]
    assert (tmp_path / "part/enhanced/000004.png").exists()


def test_a_video_that_is_cut_off_yields_what_is_left(aquamds, tmp_path, dive):
    write_video(
        tmp_path / "in.mp4",
        [small(rgb) for rgb in dive],
        range(0, 4000, 100),
        options={"movflags": "faststart"},
    )
    os.truncate(tmp_path / "in.mp4", (tmp_path / "in.mp4").stat().st_size * 3 // 4)
    aquamds("run", tmp_path / "in.mp4", "-o", tmp_path / "out", status=3)
    assert 5 < len(read_video(tmp_path / "out/enhanced.mp4")) < 40


@pytest.mark.parametrize(
    ("fault", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGHUP", 130), ("full disk", 1)]
)
def test_stopping_early_leaves_a_playable_video(
    aquamds, tmp_path, dive, monkeypatch, fault, status
):
    write_video(tmp_path / "in.mp4", [small(rgb) for rgb in dive], range(0, 4000, 100))
    write = sinks.Files.write

    def failing(self, frame, *rest):
        write(self, frame, *rest)
        if frame.name == "000005" and fault != "full disk":
            os.kill(os.getpid(), getattr(signal, fault))
        elif frame.name == "000005":
            monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))

    monkeypatch.setattr(sinks.Files, "write", failing)
    aquamds("run", tmp_path / "in.mp4", "-o", tmp_path / "out", status=status)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["stopped_early"]
    assert 6 <= len(read_video(tmp_path / "out/enhanced.mp4")) == summary["frames"] < 40


def test_frames_with_no_metric_depth_each_say_why(aquamds, tmp_path, dive, caplog):
    write_video(tmp_path / "in.mp4", [small(rgb) for rgb in dive[:3]])
    (tmp_path / "in").mkdir()
    Image.fromarray(small(dive[0])).save(tmp_path / "in/=1+1.png")
    for given, names in (("in.mp4", ["000000", "000001", "000002"]), ("in", ["'=1+1"])):
        out = tmp_path / f"{given}-out"
        aquamds("run", tmp_path / given, "-o", out, "--outputs=points", status=3)
        with (out / "frames.csv").open() as file:
            reasons = {row["frame"]: row["no_depth_reason"] for row in csv.DictReader(file)}
        assert list(reasons) == names and all("calibrate" in text for text in reasons.values())
    assert "no metric depth: " in caplog.text


def test_a_calibration_for_another_shape_is_not_ignored_silently(aquamds, tmp_path, caplog):
    clip = write_video(tmp_path / "in.mp4", shades(2, (64, 36)))
    write_calibration(lens := tmp_path / "camera.yaml", CAMERA)
    aquamds("run", clip, "-o", tmp_path / "out", "--calibration", lens, "--outputs=odometry")
    assert caplog.text.count("but frames are 64 x 36") == 1 and "no trajectory" in caplog.text


def test_the_longest_names_do_not_stop_a_folder(aquamds, tmp_path, dive):
    (tmp_path / "in").mkdir()
    for name in ("é" * 125 + "a.jpg", "é" * 125 + "b.jpg", "z.jpg"):
        Image.fromarray(small(dive[0])).save(tmp_path / "in" / name)
    write_video(tmp_path / "in" / ("v" * 252 + ".ts"), [small(dive[0])])
    aquamds("run", tmp_path / "in", "-o", tmp_path / "out", "--outputs=enhanced,relative")
    for group in ("enhanced", "relative"):
        assert len(list((tmp_path / "out" / group).iterdir())) == 4


def test_the_bit_depth_applies_to_files(aquamds, tmp_path, dive, pipeline):
    dark = small(dive[0]) // 5
    cv2.imwrite(str(tmp_path / "dark.png"), np.rint(dark[..., ::-1] * (4095 / 255)).astype("u2"))
    aquamds("run", tmp_path / "dark.png", "-o", tmp_path / "out", "-p", "camera.bit_depth:=12")
    assert np.array_equal(Image.open(tmp_path / "out/enhanced/dark.png"), pipeline(dark).enhanced)


def test_a_calibration_brings_motion_and_a_mask_keeps_pixels_out(aquamds, tmp_path, dive):
    clip = write_video(tmp_path / "in.mp4", [small(rgb, (320, 240)) for rgb in dive[:8]])
    write_calibration(tmp_path / "camera.yaml", CAMERA)
    Image.fromarray(np.tile(np.arange(320) >= 80, (240, 1))).save(tmp_path / "mask.png")
    files = "--calibration", tmp_path / "camera.yaml", "--mask", tmp_path / "mask.png"
    aquamds("run", clip, "-o", out := tmp_path / "out", *files, "--outputs=relative,odometry")
    assert (out / "trajectory.tum").read_text().partition("\n")[0].endswith("not in metres")
    poses = np.loadtxt(out / "trajectory.tum")
    assert poses[-1, 0] == pytest.approx(0.28) and np.linalg.norm(poses[-1, 1:4]) > 0
    depth = np.asarray(Image.open(out / "relative/000007.tiff"))
    assert np.isnan(depth[:, :60]).all() and np.isfinite(depth[-20:, 80:]).all()
