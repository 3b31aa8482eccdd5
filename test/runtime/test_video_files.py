"""Video files as cameras make them, in and out."""

import os
import struct
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros.io.video import Timeline, VideoReader
from aquamds_ros.io.video_writer import VideoWriter, later_timecode
from support.footage import beeps, read_video, shade_numbers, shades, write_video
from support.synthetic import small

RED = (200, 40, 60)
NOISE = list(np.random.default_rng(0).integers(0, 255, (24, 48, 64, 3), np.uint8))


def read(path, **options):
    reader = VideoReader(path, **options)
    return [(time, rgb) for time, rgb in reader if hasattr(rgb, "shape")], reader.losses


def copied(path, start=0.0, end=np.inf):
    reader, target = VideoReader(path), path.with_name("copy.mp4")
    with closing(VideoWriter(target, reader.rate, original=reader)) as writer:
        for time, rgb in reader:
            if start <= time <= end:
                writer.write(rgb, time)
    return target


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def yuv(rgb, red_share, blue_share, bits=8, full=False):
    """A 4:4:4 frame, by the standards' own formula, from R'G'B' in 0..1."""
    luma = rgb @ (red_share, 1 - red_share - blue_share, blue_share)
    blue, red = (rgb[..., 2] - luma) / (1 - blue_share), (rgb[..., 0] - luma) / (1 - red_share)
    span, low, chroma = (255, 0, 127.5) if full else (219, 16, 112)
    planes = np.rint(
        np.array([low + span * luma, 128 + chroma * blue, 128 + chroma * red]) * 2 ** (bits - 8)
    )
    frame = av.VideoFrame(*rgb.shape[1::-1], "yuv444p" if bits == 8 else "yuv444p10le")
    for plane, values in zip(frame.planes, planes.astype(f"u{-(-bits // 8)}"), strict=True):
        plane.update(values)
    return frame


@pytest.mark.parametrize("second_start", [0, 3_600_000])
def test_joined_recordings_give_every_frame_in_order_with_their_sound(tmp_path, second_start):
    parts = [
        write_video(
            tmp_path / f"{n}.ts", shades(15, first=15 * n), range(t, t + 600, 40), sound="aac"
        )
        for n, t in enumerate((10_000, second_start))
    ]
    frames, losses = read(path := joined(tmp_path / "both.ts", *parts))
    assert shade_numbers(rgb for _, rgb in frames) == list(range(30)) and not losses
    assert [time for time, _ in frames] == pytest.approx(np.arange(30) * 0.04)
    assert beeps(copied(path)) == pytest.approx([0.2, 0.8], abs=0.04)


@given(st.lists(st.none() | st.floats(-1e4, 1e4), min_size=2), st.booleans())
def test_time_always_rises(stamps, may_jump):
    times = list(map(Timeline(0.04, may_jump), stamps))
    assert times[0] == 0 and (np.diff(times) > 0).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", {}),
        ("live.mkv", {"live": "1"}),
        ("a.ts", {}),
        ("a.m2ts", {}),
        ("a.avi", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("fragments.mp4", {"movflags": "frag_every_frame+empty_moov"}),
    ],
)
def test_a_cut_is_reported_and_a_whole_file_never(tmp_path, name, options):
    codec = {"codec": "mpeg4", "time_base": Fraction(1, 25)} if name == "a.avi" else {}
    times = [40 * n + 400 * (n > 9) for n in range(24)]  # some frames were dropped
    path = write_video(tmp_path / name, NOISE, times, options=options, **codec)
    frames, losses = read(path)
    assert len(frames) == 24 and not losses
    os.truncate(path, path.stat().st_size * 2 // 3 + 1)
    frames, losses = read(path)
    assert 0 < len(frames) < 24 and "cut off" in losses[-1]


def test_a_trimmed_mp4_with_a_trailer_is_whole(tmp_path):
    path = write_video(tmp_path / "a.mp4", NOISE, range(-400, 560, 40))
    path.write_bytes(path.read_bytes() + b"a camera's own trailer")
    frames, losses = read(path)
    assert len(frames) == 14 and not losses


def test_frames_before_the_first_keyframe_are_named(tmp_path):
    panning = [np.roll(NOISE[0], step, 1) for step in range(24)]
    path = write_video(tmp_path / "a.ts", panning, gop_size=12, max_b_frames=0)
    with av.open(str(path)) as file:
        third = list(file.demux())[2].pos
    path.write_bytes(path.read_bytes()[third:])
    frames, (loss,) = read(path)
    assert len(frames) == 12 and "first 10 frames" in loss


@pytest.mark.parametrize(
    ("size", "tag", "shares", "full"),
    [
        ((1280, 720), 2, (0.2126, 0.0722), False),
        ((64, 48), 2, (0.299, 0.114), False),
        ((64, 48), 1, (0.2126, 0.0722), False),
        ((64, 48), 1, (0.2126, 0.0722), True),
        ((1280, 720), 6, (0.299, 0.114), False),
    ],
)
def test_the_matrix_is_the_tagged_one_or_else_the_usual_for_the_size(
    tmp_path, size, tag, shares, full
):
    frame = yuv(np.full((*size[::-1], 3), RED) / 255, *shares, full=full)
    path = write_video(tmp_path / "a.mp4", [frame], colorspace=tag, color_range=1 + full)
    for video in (path, copied(path)):
        ((_, rgb),), _ = read(video)
        assert rgb[9, 9].tolist() == pytest.approx(RED, abs=4)


@pytest.mark.parametrize("transfer", [16, 18])
def test_high_dynamic_range_looks_like_standard(tmp_path, dive, transfer):
    rgb = small(dive[0], (64, 48))
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = (rgb / 255) ** 2.4 @ np.transpose(to_bt2020)
    if transfer == 16:
        power = (light * 0.0203) ** 0.1593
        code = ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.844
    else:
        light *= 0.265
        upper = 0.1788 * np.log((12 * light - 0.2847).clip(1e-6)) + 0.5599
        code = np.where(light < 1 / 12, np.sqrt(3 * light), upper)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "color_range": 1}
    frame = yuv(code, 0.2627, 0.0593, 10)
    path = write_video(tmp_path / "a.mkv", [frame], codec="ffv1", pix_fmt="yuv444p10le", **tags)
    ((_, shown),), _ = read(path)
    assert np.abs(shown.astype(int) - rgb).mean() < 2.5


def test_twelve_bits_in_sixteen(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((48, 64), 800, np.uint16), "gray16le")
    path = write_video(tmp_path / "a.mkv", [frame], codec="ffv1", pix_fmt="gray16le")
    assert read(path, bit_depth=12)[0][0][1].max() == 50


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_shown_as_its_display_matrix_says(tmp_path, dive, turns, mirrored):
    rgb = small(dive[0], (64, 48))
    path = write_video(tmp_path / "a.mp4", [rgb] * 2, sample_aspect_ratio=Fraction(4, 3))
    # ISO 14496-12: the stored pixel (x, y) is shown at (x, y) @ matrix.
    matrix = np.diag([-1 if mirrored else 1, 1]) @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
    identity, stated = (
        struct.pack(">5i", *(int(value) << 16 for value in (*m[0], 0, *m[1])))
        for m in (np.eye(2), matrix)
    )
    data = path.read_bytes()
    track = data.rindex(b"tkhd")
    path.write_bytes(data[:track] + data[track:].replace(identity, stated, 1))
    shown = np.indices((48, 64))[::-1].transpose(1, 2, 0) @ matrix
    x, y = (shown - shown.min((0, 1))).transpose(2, 0, 1)
    assert np.abs(read(path)[0][0][1][y, x].astype(int) - rgb).mean() < 8
    with av.open(str(copied(path))) as copy:
        assert float(copy.streams.video[0].sample_aspect_ratio) == (3 / 4 if turns % 2 else 4 / 3)


def test_a_change_of_resolution_is_not_thrown_away(tmp_path):
    parts = [
        write_video(tmp_path / f"{n}.ts", shades(10, size, 10 * n), sound="aac")
        for n, size in enumerate([(64, 48), (256, 144), (128, 72)])
    ]
    frames, _ = read(copy := copied(joined(tmp_path / "all.ts", *parts)))
    assert {rgb.shape for _, rgb in frames} == {(144, 256, 3)}
    assert shade_numbers(rgb for _, rgb in frames) == list(range(30))
    assert frames[0][1][:, :24].max() < 8  # bars, and no stretching
    assert beeps(copy) == pytest.approx([0.2, 0.6, 1.0], abs=0.04)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("name", "sound"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.mkv", "libopus")]
)
def test_sound_stays_in_step(tmp_path, name, sound):
    path = write_video(tmp_path / name, shades(25), sound=sound)
    assert beeps(copied(path)) == pytest.approx([0.2], abs=0.01)
    part = copied(path, 0.11, 0.5)
    assert beeps(part) == pytest.approx([0.08], abs=0.01)
    with av.open(str(part)) as file:
        assert file.duration < 0.5e6


@pytest.mark.parametrize("place", ["location", "com.apple.quicktime.location.ISO6709"])
def test_date_place_and_timecode_are_kept_and_follow_the_start(tmp_path, place):
    tags = {"creation_time": "2021-03-04T05:06:07Z", "timecode": "10:59:59:20"}
    options = {"movflags": "use_metadata_tags"} if "apple" in place else {}
    tags[place] = "-17.5000+149.2500/"
    path = write_video(tmp_path / "a.mov", shades(30), tags=tags, options=options)
    kept = VideoReader(copied(path)).metadata
    assert kept["creation_time"].startswith("2021-03-04T05:06:07")
    assert (kept[place], kept["timecode"]) == (tags[place], tags["timecode"])
    later = VideoReader(copied(path, 0.99)).metadata
    assert later["creation_time"].startswith("2021-03-04T05:06:08")
    assert later["timecode"] == "11:00:00:20"


def test_a_title_that_is_not_utf8_does_not_cost_the_video(tmp_path):
    path = write_video(tmp_path / "a.mkv", shades(2), tags={"title": "Plongee"})
    path.write_bytes(path.read_bytes().replace(b"Plongee", "Plongée".encode("latin-1")))
    assert VideoReader(copied(path)).metadata["title"].startswith("Plong")


def test_a_dv_tape_whose_stated_rate_is_its_clocks(tmp_path):
    frames = shades(3, (720, 576))
    path = write_video(tmp_path / "a.dv", frames, codec="dvvideo", time_base=Fraction(1, 25))
    assert VideoReader(path).rate == 25 and len(read_video(copied(path))) == 3


def test_drop_frame_timecode():
    assert later_timecode("00:00:59;29", 1, 30) == "00:01:00;02"
    assert later_timecode("00:09:59;29", 1, 30) == "00:10:00;00"
    assert later_timecode("23:00:00;00", 107_892, 30) == "00:00:00;00"


def test_a_run_keeps_the_sound_and_has_a_quality_option(aquamds, tmp_path, dive):
    path = write_video(tmp_path / "in.mp4", [small(rgb) for rgb in dive[:9]], sound="aac")
    sizes = []
    for quality in ("small", "best"):
        aquamds("run", path, "-o", tmp_path / quality, "--outputs=enhanced", "--quality", quality)
        sizes.append((video := tmp_path / quality / "enhanced.mp4").stat().st_size)
        assert len(read_video(video)) == 9 and beeps(video) == pytest.approx([0.2], abs=0.01)
    assert 2 * sizes[0] < sizes[1]
