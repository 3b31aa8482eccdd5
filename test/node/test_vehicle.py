"""The node between a vehicle's video and its other nodes."""

import time

import numpy as np
import pytest

pytest.importorskip("rclpy")
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from aquamds_ros.io import codecs
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.camera_input import CAMERA_TOPICS
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.processor import INPUTS
from aquamds_ros.ros.sensors import TF
from support import wall
from support.rig import Rig, floats_of, message_class, stamp_of, until
from support.video import LOOPBACK, coded, free_port, send_udp


@pytest.fixture(scope="module")
def video():
    return coded(map(wall.view, range(200)), crf="18")


def test_a_stream_and_a_sensor_go_in_and_every_output_comes_out(video):
    port, has_tf = free_port(), bool(message_class(TF))
    sensor = "dvl" if message_class(INPUTS["dvl"]) else "odometry"
    expected = [name for name in topics.TOPICS if has_tf or name != "scan"]
    stream = f"camera.stream:=udp://{LOOPBACK}:{port}"
    with Rig(stream, "camera.field_of_view:=70", listen=expected) as rig:
        rig.says(f"waiting for images on udp://{LOOPBACK}:{port}")
        rig.connect(sensor, INPUTS[sensor])
        if has_tf:
            rig.latch((messages.header(0, "base_link"), "camera_optical", (0, 0, 0), wall.OPTICAL))
        began = time.time()
        for index, unit in enumerate(video[3:]):
            if all(len(rig.received[name]) > 10 for name in expected):
                break
            due = began + index * wall.PERIOD
            time.sleep(max(0, due - time.time()))
            head = messages.header(round(due * 1e9), "camera_optical")
            rig.send(sensor, wall.dvl(head) if sensor == "dvl" else wall.odometry(head, index))
            send_udp(port, unit, seconds=index * wall.PERIOD)
        assert [name for name in expected if not rig.received[name]] == []
        depth = rig.received["rgbd/depth"][-1]
        assert np.nanmedian(floats_of(depth)) == pytest.approx(wall.DISTANCE, rel=0.1)
        assert depth.header.frame_id == "camera_optical"
        assert began < stamp_of(depth) * 1e-9 < time.time()
        assert rig.received["odometry"][-1].twist.twist.linear.x == pytest.approx(wall.SPEED, 0.15)
        rig.says(f"metric scale from {sensor}")


def test_image_may_name_a_compressed_or_a_video_topic(video):
    with Rig(listen=["enhanced/image"], remap=["image:=cam/raw/compressed"]) as rig:
        rig.node.create_publisher(message_class(topics.IMAGE), "other/image", 1)
        rig.node.create_publisher(message_class(INPUTS["range"]), "ping", 1)
        rig.says(f"image is silent, but these have its type: {rig.namespace}/other/image")
        rig.says(f"range is silent, but these have its type: {rig.namespace}/ping")

        topic = "cam/raw/compressed"
        rig.send(topic, messages.jpeg(rig.header(), codecs.encode(wall.view(0), ".jpg")))
        assert rig.answer("enhanced/image").width == wall.LENS.width

        off = [
            Parameter("enhance.strength", value=0),
            Parameter("enhance.remove_snow", value=False),
        ]
        rig.call(SetParameters, "set_parameters", parameters=[p.to_parameter_msg() for p in off])
        kind = CAMERA_TOPICS["image/foxglove"]
        for unit in video[6:13]:
            head, fields = rig.header(), {"format": "h264", "data": np.frombuffer(unit.data, "u1")}
            if message_class(kind):
                stamped = {"timestamp": head.fields["stamp"], "frame_id": "camera"}
                spec = spec_of("foxglove_msgs/CompressedVideo", **stamped, **fields)
                rig.send(f"{topic}/foxglove", spec)
            else:
                rig.send(topic, spec_of("sensor_msgs/CompressedImage", header=head, **fields))
            if unit.index == 9:
                rig.says("waiting for a keyframe")
        difference = Decoder()(rig.answer("enhanced/image")).astype(int) - wall.view(12)
        assert np.abs(difference).mean() < 4


def test_tf_is_published_only_when_asked_for():
    pytest.importorskip("tf2_msgs")
    with Rig("output.tf_frame:=hull", "camera.field_of_view:=70", listen=["points"]) as rig:
        heard = []
        rig.node.create_subscription(message_class(TF), "/tf", heard.append, 10)
        rig.latch((messages.header(0, "hull"), "camera", (0, 0, 0), wall.OPTICAL))
        rig.connect("image", topics.IMAGE)
        for index in range(100):
            head = rig.header(wall.PERIOD)
            rig.send("odometry", wall.odometry(head, index))
            rig.send("image", messages.image(head, wall.view(index), "rgb8"))
            time.sleep(wall.PERIOD)
            if heard:
                break
        link = until(lambda: heard)[0].transforms[0]
        assert (link.header.frame_id, link.child_frame_id) == ("aquamds_odom", "hull")
    with Rig(listen=()) as rig:
        published = rig.node.get_publisher_names_and_types_by_node("aquamds", rig.namespace)
        assert "/tf" not in dict(published)
