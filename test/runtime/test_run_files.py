"""`aquamds run` on images and video."""

import csv
import json
import os
import signal
import struct
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData

from aquamds_ros.io import images
from aquamds_ros.io.video import VideoReader
from aquamds_ros.replay import sinks
from support.synthetic import small


def write_video(path, frames, milliseconds, **options):
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(
            "libx264", 30, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt="yuv444p"
        )
        stream.codec_context.time_base = Fraction(1, 1000)
        for rgb, time in zip(frames, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def read_video(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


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
    result = pipeline(dive[0])
    assert np.array_equal(Image.open(tmp_path / "out/enhanced/photo.png"), result.enhanced)
    assert np.array_equal(Image.open(tmp_path / "out/relative/photo.tiff"), result.relative_depth)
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


def test_rotation_depth_and_alpha_do_not_change_an_image(tmp_path, dive):
    rgb = small(dive[0], (61, 47))
    turned = Image.fromarray(np.rot90(rgb))
    exif = turned.getexif()
    exif[0x0112] = 6
    for name in ("turned.png", "turned.tiff", "turned.jpg"):
        turned.save(
            tmp_path / name,
            exif=exif,
            **({"quality": 100, "subsampling": 0} if "jpg" in name else {}),
        )
    Image.fromarray(rgb).convert("RGBA").save(tmp_path / "alpha.png")
    cv2.imwrite(str(tmp_path / "deep.tif"), rgb[..., ::-1] * np.uint16(257))
    cv2.imwrite(str(tmp_path / "twelve.png"), rgb[..., ::-1].astype(np.uint16) * 16)
    for path in tmp_path.iterdir():
        assert np.abs(images.read_image(path).astype(int) - rgb).max() <= 4, path.name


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


def test_output_is_replaced_only_on_request_and_other_files_never(aquamds, photo, tmp_path):
    out = tmp_path / "out"
    aquamds("run", photo, "-o", out)
    (out / "notes.txt").write_text("mine")
    assert "--overwrite" in aquamds("run", photo, "-o", out, status=1).err
    aquamds("run", photo, "-o", out, "--overwrite", "--outputs=preview")
    assert {path.name for path in out.iterdir()} == {
        "preview",
        "notes.txt",
        "summary.json",
        "summary.jpg",
    }
    assert "holds the input" in aquamds("run", photo, "-o", tmp_path, "--overwrite", status=1).err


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
        tmp_path / "in.mp4", [small(rgb) for rgb in dive], range(0, 4000, 100), movflags="faststart"
    )
    os.truncate(tmp_path / "in.mp4", (tmp_path / "in.mp4").stat().st_size * 3 // 4)
    aquamds("run", tmp_path / "in.mp4", "-o", tmp_path / "out", status=3)
    assert 5 < len(read_video(tmp_path / "out/enhanced.mp4")) < 40


@pytest.mark.parametrize(("fault", "status"), [("interrupt", 130), ("full disk", 1)])
def test_stopping_early_leaves_a_playable_video(
    aquamds, tmp_path, dive, monkeypatch, fault, status
):
    write_video(tmp_path / "in.mp4", [small(rgb) for rgb in dive], range(0, 4000, 100))
    write = sinks.Files.write

    def failing(self, frame, *rest):
        write(self, frame, *rest)
        if frame.name == "000005" and fault == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        elif frame.name == "000005":
            monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))

    monkeypatch.setattr(sinks.Files, "write", failing)
    aquamds("run", tmp_path / "in.mp4", "-o", tmp_path / "out", status=status)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["stopped_early"]
    assert 6 <= len(read_video(tmp_path / "out/enhanced.mp4")) == summary["frames"] < 40


def test_a_video_is_turned_upright(tmp_path, dive):
    rgb, path = small(dive[0]), tmp_path / "phone.mp4"
    write_video(path, [np.rot90(rgb).copy()] * 2, [0, 33])
    # The track header's matrix, from the identity to a quarter turn clockwise.
    data = path.read_bytes()
    identity, turn = (
        struct.pack(">5i", a << 16, b << 16, 0, -b << 16, a << 16) for a, b in ((1, 0), (0, 1))
    )
    track = data.rindex(b"tkhd")
    path.write_bytes(data[:track] + data[track:].replace(identity, turn, 1))
    (_, upright), _ = VideoReader(path)
    assert np.abs(upright.astype(int) - rgb).mean() < 8
