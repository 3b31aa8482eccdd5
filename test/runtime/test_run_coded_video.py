"""`aquamds run` on H.264 and H.265: in bags, and live on loopback."""

import json
import os
import signal
import threading
from contextlib import closing

import numpy as np
import pytest
from mcap.writer import Writer
from rosbags.highlevel import AnyReader

from aquamds_ros.io.bags.types import standard_types
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.io.message_spec import spec_of, to_msg
from aquamds_ros.io.sources import Selection
from aquamds_ros.replay import sinks
from aquamds_ros.replay.inputs import open_source
from aquamds_ros.ros import messages
from support.footage import read_video, shade_numbers, shades
from support.video import LOOPBACK, coded, free_port, send_udp

PERIOD = 10**8


def packet(kind, unit, codec):
    head, data = messages.header(unit.index * PERIOD, "camera"), np.frombuffer(unit.data, np.uint8)
    if kind == "foxglove":
        fields = {"timestamp": head.fields["stamp"], "frame_id": "camera", "format": codec}
        return spec_of("foxglove_msgs/CompressedVideo", data=data, **fields)
    if kind == "ffmpeg":
        fields = {"width": 64, "height": 48, "pts": unit.index, "flags": 0, "is_bigendian": False}
        name = "ffmpeg_image_transport_msgs/FFMPEGPacket"
        return spec_of(name, header=head, encoding=codec, data=data, **fields)
    return spec_of("sensor_msgs/CompressedImage", header=head, format=codec, data=data)


def record(path, units, kind="image", codec="h264"):
    with closing(BagWriter(path)) as bag:
        for order, unit in enumerate(units):
            bag.write("/camera", order * PERIOD, packet(kind, unit, codec))
    return path


@pytest.mark.parametrize(
    ("kind", "codec"), [("image", "h264"), ("foxglove", "hevc"), ("ffmpeg", "h264")]
)
def test_every_frame_comes_out_in_order_under_its_own_stamp(aquamds, tmp_path, kind, codec):
    bag = record(tmp_path / "a", coded(shades(8), codec, reordered=True), kind, codec)
    assert shade_numbers(f.rgb for f in open_source(bag).events(Selection())) == list(range(8))
    aquamds("run", bag, "-o", tmp_path / "out", "--outputs=enhanced")
    with AnyReader([tmp_path / "out"]) as results:
        stamps = [
            results.deserialize(data, connection.msgtype).header.stamp.nanosec
            for connection, _, data in results.messages()
            if connection.topic == "/aquamds/enhanced/image"
        ]
    assert stamps == list(range(0, 8 * PERIOD, PERIOD))


def test_a_span_may_begin_between_keyframes_and_a_recording_that_does_says_so(tmp_path):
    source = open_source(record(tmp_path / "a", coded(shades(20))[4:]))
    assert shade_numbers(f.rgb for f in source.events(Selection(0.9, 1.3, 2))) == [13, 15, 17]
    assert not source.losses()
    source = open_source(tmp_path / "a")
    assert len(list(source.events(Selection()))) == 10 and "6 frames" in source.losses()[0]


def test_as_blueos_records(aquamds, tmp_path):
    types, kind = standard_types(), "foxglove_msgs/msg/CompressedVideo"
    with (tmp_path / "a.mcap").open("wb") as file:
        (writer := Writer(file)).start()
        definition = types.generate_msgdef(kind, ros_version=2)[0].encode()
        schema = writer.register_schema("foxglove.CompressedVideo", "ros2msg", definition)
        video = writer.register_channel("video/front/stream", "cdr", schema)
        other = writer.register_channel(
            "mavlink", "json", writer.register_schema("a", "b", b"\xff")
        )
        for unit in coded(shades(5)):
            message = to_msg(packet("foxglove", unit, "h264"), lambda k, f: types.types[k](**f))
            writer.add_message(
                video, unit.index * PERIOD, bytes(types.serialize_cdr(message, kind)), 0
            )
            writer.add_message(other, unit.index * PERIOD, b"{}", 0)
        writer.finish()
    aquamds(
        "run", tmp_path / "a.mcap", "-o", tmp_path / "out", "--format=video", "--outputs=enhanced"
    )
    assert len(read_video(tmp_path / "out/enhanced.mp4")) == 5


def test_a_stream_is_recorded_until_ctrl_c_and_never_resumed_over(aquamds, tmp_path, monkeypatch):
    port, units, written = free_port(), coded(shades(30), gop=1), threading.Semaphore(0)
    write = sinks.Files.write

    def send():
        """Each frame when the last is written, so that none is dropped on a busy machine."""
        for unit in units[:4]:
            send_udp(port, unit)
            while not written.acquire(timeout=2) and not over.is_set():
                send_udp(port, unit)
        if not over.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(sinks.Files, "write", lambda *given: (write(*given), written.release()))
    over, sender = threading.Event(), threading.Thread(target=send)
    command = "run", f"udp://{LOOPBACK}:{port}", "-o", tmp_path, "--outputs=enhanced"
    sender.start()
    try:
        aquamds(*command)
    finally:
        over.set()
        sender.join()
    frames = json.loads((tmp_path / "summary.json").read_text())["frames"]
    assert len(read_video(tmp_path / "enhanced.mp4")) == frames >= 4
    assert "--overwrite" in aquamds(*command, "--resume", status=1).err
