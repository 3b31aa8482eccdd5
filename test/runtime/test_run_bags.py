"""`aquamds run` on bags."""

import json
import os
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.convert import convert
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores

from aquamds_ros.io.bags.types import standard_types
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.io.calibration import camera_of
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.io.sources import Frame, Selection
from aquamds_ros.replay.inputs import open_source
from aquamds_ros.ros import messages, topics
from aquamds_synthesis.demo import DIVE, MOUNT
from support.synthetic import CAMERA, small

FRAMES = 12
LENS = CAMERA.resized((320, 240))


def read(path):
    written = defaultdict(list)
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            written[connection.topic].append(bag.deserialize(data, connection.msgtype))
    return written


def frames_in(path):
    source = open_source(path)
    return [
        event.rgb for event in source.events(Selection()) if isinstance(event, Frame)
    ], source.losses()


def record(path, dive, storage="mcap", distribution=Stores.ROS2_HUMBLE, first=0, count=FRAMES):
    newer = {} if distribution == Stores.ROS2_HUMBLE else {"variance": 0.0}
    with closing(BagWriter(path, storage, standard_types(distribution))) as bag:
        link = messages.header(0, "optical"), "ping", (0, 0, 0), (0, -(0.5**0.5), 0, 0.5**0.5)
        bag.write("/tf_static", 10**9, messages.transforms([link]))
        for index in range(first, first + count):
            time = 10**9 + index * 10**8
            head = messages.header(time, "optical")
            limits = {
                "radiation_type": 0,
                "field_of_view": 0.05,
                "min_range": 0.2,
                "max_range": 30.0,
            }
            bag.write(
                "/ping",
                time,
                spec_of(
                    "sensor_msgs/Range",
                    header=messages.header(time, "ping"),
                    range=4.0,
                    **limits,
                    **newer,
                ),
            )
            bag.write("/cam/camera_info", time + 1, messages.camera_info(head, LENS))
            bag.write(
                "/cam/image_raw",
                time + 2,
                messages.image(head, small(dive[index], (320, 240)), "rgb8"),
            )
    return path


def recompressed(source, target, storage, mode):
    convert([source], target, storage, 9, "zstd", mode, None, None, (), (), (), ())
    return target


def as_ros1(source, target):
    convert(
        [source],
        target,
        None,
        None,
        None,
        "none",
        None,
        standard_types(Stores.ROS1_NOETIC),
        (),
        (),
        (),
        (),
    )
    return target


def split(folder, dive):
    folder.mkdir()
    for number, first in ((2, 0), (10, 6)):
        part = record(folder.with_name(f"part_{number}"), dive, first=first, count=6)
        shutil.move(part / f"part_{number}.mcap", folder)
    return folder


def without_definitions(path):
    with closing(sqlite3.connect(path / f"{path.name}.db3")) as database, database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3"
        )
    return path.rename(path.with_name("Dive #1?"))


FORMS = {
    "mcap file": lambda tmp, dive: record(tmp / "a", dive) / "a.mcap",
    "jazzy": lambda tmp, dive: record(tmp / "a", dive, "sqlite3", Stores.ROS2_JAZZY),
    "humble sqlite": lambda tmp, dive: without_definitions(record(tmp / "a", dive, "sqlite3")),
    "split": lambda tmp, dive: split(tmp / "a", dive),
    "compressed file": lambda tmp, dive: recompressed(
        record(tmp / "a", dive), tmp / "b", "sqlite3", "file"
    ),
    "compressed messages": lambda tmp, dive: recompressed(
        record(tmp / "a", dive), tmp / "b", "sqlite3", "message"
    ),
    "compressed chunks": lambda tmp, dive: recompressed(
        record(tmp / "a", dive), tmp / "b", "mcap", "storage"
    ),
    "ros 1": lambda tmp, dive: as_ros1(record(tmp / "a", dive), tmp / "b.bag"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_bag_gives_the_same_frames_and_measurements(aquamds, tmp_path, dive, form):
    bag, found = FORMS[form](tmp_path, dive), defaultdict(list)
    for event in open_source(bag).events(Selection()):
        found["image" if isinstance(event, Frame) else event.topic].append(event)
    images = [small(rgb, (320, 240)) for rgb in dive[:FRAMES]]
    assert np.array_equal([frame.rgb for frame in found["image"]], images)
    assert [one.message.range for one in found["range"]] == [4.0] * FRAMES
    assert np.array_equal(camera_of(found["camera_info"][0].message).matrix, LENS.matrix)
    aquamds("run", bag, "-o", tmp_path / "out", "--outputs=enhanced", "--end=0.25")
    written = read(tmp_path / "out")
    stamps = [message.header.stamp for message in written["/aquamds/enhanced/image"]]
    assert [(stamp.sec, stamp.nanosec) for stamp in stamps] == [(1, n * 10**8) for n in range(3)]
    assert written["/tf_static"][0].transforms[0].child_frame_id == "ping"


def test_the_default_bag_has_the_nodes_topics_and_a_trajectory(aquamds, tmp_path):
    aquamds("run", DIVE, "-o", tmp_path / "out", "--end=2")
    written = read(tmp_path / "out")
    names = topics.TOPICS.keys() - {"scan", "enhanced/image/compressed"}
    assert written.keys() == {f"/aquamds/{name}" for name in names} | {"/tf_static", "/diagnostics"}
    triple = (written[f"/aquamds/rgbd/{name}"] for name in ("image", "depth", "camera_info"))
    for parts in zip(*triple, strict=True):
        assert len({(m.width, m.height, m.header.stamp.nanosec) for m in parts}) == 1
    trajectory = tmp_path / "out/trajectory.tum"
    assert trajectory.read_text().partition("\n")[0].endswith(", in metres")
    poses = [
        (m.header.stamp.sec + m.header.stamp.nanosec / 1e9, p.x, p.y, p.z)
        for m in written["/aquamds/odometry"]
        for p in [m.pose.pose.position]
    ]
    assert np.allclose(np.loadtxt(trajectory)[:, :4], poses, rtol=0, atol=1e-5)


def test_the_built_in_dive_gives_metres_by_tf_or_by_parameter(aquamds, tmp_path):
    mount = [f"--param={name}:={value}" for name, value in MOUNT.items()]
    for name, words in (("tf", []), ("parameter", mount)):
        aquamds(
            "run",
            DIVE,
            "-o",
            tmp_path / name,
            "--outputs=depth",
            "--end=1.5",
            "-pscale.flat_seabed:=true",
            *words,
        )
    by_tf, by_parameter = (
        read(tmp_path / name)["/aquamds/depth/image"][-1].data.view("f4")
        for name in ("tf", "parameter")
    )
    assert np.allclose(by_tf, by_parameter, rtol=0.01, equal_nan=True)
    with (tmp_path / "tf/tf.mcap").open("rb") as file:
        latched = {
            c.topic: "durability: 1" in c.metadata["offered_qos_profiles"]
            for c in make_reader(file).get_summary().channels.values()
        }
    assert latched == {
        "/tf_static": True,
        "/diagnostics": False,
        "/aquamds/depth/image": False,
        "/aquamds/depth/camera_info": False,
    }


def test_a_span_keeps_the_static_transform_from_before_it(aquamds, tmp_path, dive):
    span = "--start=0.25", "--stride=2"
    aquamds("run", record(tmp_path / "a", dive), "-o", tmp_path / "out", *span)
    written = read(tmp_path / "out")
    assert (len(written["/aquamds/depth/relative"]), len(written["/tf_static"])) == (5, 1)
    assert len(written["/aquamds/enhanced/camera_info"]) == 5


@pytest.mark.parametrize("form", ["mcap", "sqlite3", "ros 1", "zstd"])
def test_a_bag_that_is_cut_off_yields_its_whole_frames_and_stays_as_it_is(
    aquamds, tmp_path, dive, form
):
    bag = record(tmp_path / "a", dive, "sqlite3" if form == "sqlite3" else "mcap")
    if form == "zstd":
        bag = recompressed(bag, tmp_path / "b", "mcap", "file")
    (bag / "metadata.yaml").unlink()
    assert len(frames_in(bag)[0]) == FRAMES
    file = (
        as_ros1(next(bag.iterdir()), tmp_path / "b.bag") if form == "ros 1" else next(bag.iterdir())
    )
    os.truncate(file, file.stat().st_size * 7 // 10)
    before = file.read_bytes()
    frames, (loss,) = frames_in(file)
    assert len(frames) >= 7 and "everything after" in loss
    assert all(
        np.array_equal(frame, small(rgb, (320, 240)))
        for frame, rgb in zip(frames, dive, strict=False)
    )
    aquamds("run", file, "-o", tmp_path / "out", "--outputs=relative", status=3)
    assert json.loads((tmp_path / "out/summary.json").read_text())["frames"] == len(frames)
    assert file.read_bytes() == before


@pytest.mark.parametrize("compressed", [False, True])
def test_damage_in_the_middle_of_an_mcap_costs_only_its_chunks(tmp_path, dive, compressed):
    bag = record(tmp_path / "a", dive, count=30)
    if compressed:
        bag = recompressed(bag, tmp_path / "b", "mcap", "storage")
    file = next(bag.glob("*.mcap"))
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(b"\xff" * 300_000)
    frames, (loss,) = frames_in(file)
    assert 20 <= len(frames) < 30 and " s is lost" in loss
    assert np.array_equal(frames[-1], small(dive[29], (320, 240)))


def test_frames_still_in_a_write_ahead_log_are_read(tmp_path, dive):
    bag = record(tmp_path / "a", dive, "sqlite3")
    with closing(sqlite3.connect(bag / "a.db3")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
            "INSERT INTO messages (topic_id, timestamp, data) SELECT "
            "topic_id, timestamp + 2e9, data FROM messages"
        )
        shutil.copytree(bag, tmp_path / "crashed")
    assert len(frames_in(tmp_path / "crashed")[0]) == 2 * FRAMES


def test_a_bad_frame_is_skipped_and_counted(aquamds, tmp_path, dive):
    with closing(BagWriter(tmp_path / "a")) as bag:
        for time, encoding in enumerate(("rgb8", "rgb9", "rgb8")):
            bag.write(
                "/image", time, messages.image(messages.header(time, ""), small(dive[0]), encoding)
            )
    printed = aquamds("run", tmp_path / "a", "-o", tmp_path / "out", status=3)
    assert "rgb9" in printed.err and "2 frames" in printed.out
