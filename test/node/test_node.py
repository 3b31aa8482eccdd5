"""The node in its own process, over real DDS."""

import signal
import time
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rosbags.highlevel import AnyReader

from aquamds_ros import Camera, VideoPipeline
from aquamds_ros.io import codecs
from aquamds_ros.io.bags.types import standard_types
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.images import Decoder
from aquamds_ros.settings import PARAMETERS
from aquamds_synthesis.demo import MOUNT
from support.rig import Rig, floats_of, python, range_reading, stamp_of, until
from support.synthetic import CAMERA, small

FORWARD = "range.direction:=[0, 0, 1]"


def test_results_equal_the_pipelines_and_carry_the_frames_header(pipeline, dive):
    with Rig(listen=set(topics.TOPICS) - {"scan"}) as rig:
        rig.send("camera_info", messages.camera_info(messages.header(0, ""), CAMERA))
        time.sleep(0.1)
        rig.process_frame(dive[0])
        video = VideoPipeline(CAMERA, backend=pipeline.backend)
        video(dive[0], rig.stamp * 1e-9)
        preview = rig.process_frame(dive[1], "preview/compressed")
        expected = video(dive[1], rig.stamp * 1e-9)
        assert np.array_equal(Decoder()(rig.answer("enhanced/image")), expected.enhanced)
        for topic, values in {
            "depth/relative": expected.relative_depth,
            "normals/image": expected.normals,
            "depth/confidence": expected.confidence,
            "depth/open_water": expected.open_water,
        }.items():
            assert np.allclose(floats_of(rig.answer(topic)), values, atol=1e-4, equal_nan=True)
            assert rig.answer(topic).header.frame_id == "camera"
        assert Decoder()(preview).shape == (480, 640, 3)
        assert rig.answer("enhanced/camera_info").k[0] == pytest.approx(CAMERA.fx)
        assert not rig.received["depth/image"] and not rig.received["points"]
        rig.says("running")
        assert rig.value("back end") == "cpu"


def test_metres_start_within_five_readings_and_stop_when_stale(dive):
    with Rig(FORWARD, "motion.enabled:=false", listen=topics.TOPICS) as rig:
        rig.send("camera_info", messages.camera_info(messages.header(0, ""), CAMERA))
        for _ in range(5):
            rig.send("range", range_reading(messages.header(5, "sounder"), 4))  # a foreign clock
            time.sleep(0.05)
            rig.process_frame(dive[0], "preview/compressed")
        metres, info = floats_of(rig.answer("depth/image")), rig.answer("depth/camera_info")
        assert metres[96, 128] == pytest.approx(4, rel=0.08)
        assert (info.height, info.width) == metres.shape
        assert rig.answer("points").width > 5000
        rig.says("metric scale from range")
        for _ in range(4):
            rig.send("range", range_reading(rig.header(0, "sounder"), -1))
            time.sleep(0.05)
            rig.process_frame(dive[0], "preview/compressed", step=0.4)
        rig.says("outside the sensor's limits")
        assert rig.stamp not in rig.arrivals["depth/image"]


@pytest.fixture(scope="module")
def rig():
    with Rig(
        "scale.timeout:=2", faulty=True, listen=("depth/relative", "enhanced/image")
    ) as running:
        yield running


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": np.zeros(10, np.uint8)}, "short"),
        ({"width": 0, "height": 0}, "empty"),
        ({"step": 0}, "step is 0"),
        ({"encoding": "hsv9"}, "unknown encoding"),
        ({"width": 100_000, "height": 100_000}, "the limit is"),
    ],
)
def test_a_bad_frame_is_named_and_survived(rig, dive, change, cause):
    good = messages.image(rig.header(), small(dive[0]), "rgb8")
    rig.send("image", good._replace(fields=good.fields | change))
    rig.says(cause)
    assert rig.process_frame(dive[0]).width == 256


def test_compressed_frames_and_a_corrupt_one(rig, dive):
    jpeg = codecs.encode(dive[0], ".jpg")
    rig.send("image/compressed", messages.jpeg(rig.header(), jpeg[:3000]))
    rig.says("damaged or cut short")
    rig.send("image/compressed", messages.jpeg(rig.header(), jpeg))
    assert rig.answer("enhanced/image").width == 640


def test_a_frame_sent_both_raw_and_compressed_is_processed_once(rig, dive):
    for _ in range(3):
        rig.process_frame(dive[0])
        rig.send("image/compressed", messages.jpeg(rig.header(0), codecs.encode(dive[0], ".jpg")))
    rig.process_frame(dive[0])
    stamps = [stamp_of(message) for message in list(rig.received["depth/relative"])[-4:]]
    assert len(set(stamps)) == 4


def test_resolution_changes_and_camera_info_for_another_size(rig, dive):
    rig.process_frame(dive[0])
    rig.says("no camera_info")
    rig.send(
        "camera_info", messages.camera_info(rig.header(), Camera.from_field_of_view(1280, 720))
    )
    time.sleep(0.1)
    for size in ((1920, 1080), (33, 17), (640, 480)):
        answer = rig.process_frame(small(dive[0], size), "enhanced/image")
        assert (answer.width, answer.height) == size
    rig.says("the calibration is for 1280 x 720")


@pytest.mark.parametrize(("colour", "cause"), [((255, 0, 0), "fell off"), ((0, 255, 0), "NaN")])
def test_a_failing_back_end_publishes_nothing_and_recovers(rig, dive, colour, cause):
    rig.send("image", messages.image(rig.header(), np.full((48, 64, 3), colour, np.uint8), "rgb8"))
    assert rig.says(cause).level == b"\x02"
    assert rig.stamp not in rig.arrivals["depth/relative"]
    until(lambda: cause in rig.log)
    assert not np.isnan(floats_of(rig.process_frame(dive[0]))).any()


def test_a_camera_that_stops_and_returns_with_another_qos(rig, dive):
    rig.process_frame(dive[0])
    rig.says("the camera has stopped")
    for reliable in (False, True):
        rig.connect("image", topics.IMAGE, reliable)
        assert rig.process_frame(small(dive[0], (1920, 1080))).width == 256


def test_too_fast_a_camera_drops_old_frames_and_counts_them(rig, dive):
    rig.process_frame(dive[0])
    before = psutil.Process(rig.process.pid).memory_info().rss
    for _ in range(300):
        rig.send("image", messages.image(rig.header(), dive[0], "rgb8"))
        time.sleep(0.002)
    rig.answer()  # the newest is never the one dropped
    until(lambda: int(rig.value("dropped")) > 30)
    grown = psutil.Process(rig.process.pid).memory_info().rss - before
    assert grown < 150e6  # 300 frames are 276 MB


def test_a_stalled_subscriber_does_not_hold_up_the_others(rig, dive, tmp_path):
    topic = f"{rig.namespace}/aquamds/enhanced/image"
    listener = (
        "import rclpy; from sensor_msgs.msg import Image; "
        "rclpy.init(); node = rclpy.create_node('tether');"
        f"node.create_subscription(Image, '{topic}', lambda m: "
        "print(flush=True), 5); rclpy.spin(node)"
    )
    received = tmp_path / "received"
    with received.open("w") as out, python("-c", listener, stdout=out) as tether:
        until(lambda: rig.process_frame(dive[0]) and received.stat().st_size, 60)
        tether.send_signal(signal.SIGSTOP)
        for _ in range(90):
            assert rig.process_frame(dive[0], "enhanced/image").width == 640


def test_parameters_are_described_and_checked(rig):
    described = rig.call(DescribeParameters, "describe_parameters", names=list(PARAMETERS))
    assert all(one.description and one.additional_constraints for one in described.descriptors)

    def change(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return rig.call(SetParameters, "set_parameters", parameters=parameters).results[0]

    assert change("scale.timeout", 3).successful
    assert "from 0.05 to 60" in change("scale.timeout", -1.0).reason
    assert "unconfigured" in change("backend", "cuda").reason
    assert change("scale.source", "dvl").successful
    if not find_spec("marine_acoustic_msgs"):
        rig.says("install marine_acoustic_msgs")


@pytest.mark.parametrize("simulated_time", [False, True])
def test_time_jumping_back_restarts_the_scale(dive, simulated_time):
    listen = ("depth/image", "preview/compressed")
    with Rig(
        FORWARD, "camera.field_of_view:=70", f"use_sim_time:={simulated_time}", listen=listen
    ) as rig:
        for distance in (4, 8):
            rig.stamp = 10**12 - distance * 10**9
            rig.received.clear()
            for _ in range(6):
                if simulated_time:
                    rig.send(
                        "/clock",
                        spec_of("rosgraph_msgs/Clock", clock=rig.header(0).fields["stamp"]),
                    )
                rig.send("range", range_reading(rig.header(0, "sounder"), distance))
                time.sleep(0.05)
                rig.process_frame(dive[0], "preview/compressed")
            rig.answer("depth/image")
            for message in rig.received["depth/image"]:
                assert floats_of(message)[96, 128] == pytest.approx(distance, rel=0.08)
        until(lambda: rig.value("time jumps") == "1")


def test_lifecycle_by_hand_with_an_invalid_request_beside_a_second_camera(rig, dive):
    with Rig("autostart:=false") as second:

        def request(transition):
            return second.call(
                ChangeState, "change_state", transition=Transition(id=transition)
            ).success

        assert not request(Transition.TRANSITION_ACTIVATE)
        for transition in (
            "CONFIGURE",
            "ACTIVATE",
            "DEACTIVATE",
            "CLEANUP",
            "CONFIGURE",
            "ACTIVATE",
        ):
            assert request(getattr(Transition, f"TRANSITION_{transition}"))
        assert second.call(GetState, "get_state").current_state.label == "active"
        assert not np.array_equal(
            floats_of(second.process_frame(dive[0])), floats_of(rig.process_frame(dive[20]))
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("busy", [False, True])
def test_signals_end_it_cleanly(dive, number, busy):
    with Rig(wait=busy) as rig:
        if busy:
            for _ in range(5):
                rig.send("image", messages.image(rig.header(), dive[0], "rgb8"))
        else:  # still importing
            until(lambda: psutil.Process(rig.process.pid).num_threads() > 1)
        rig.process.send_signal(number)
        assert rig.process.wait(5) == 0
        assert "Traceback" not in rig.log


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("model:=gone.onnx", "does not exist"),
        ("threads:=-3", "threads must be"),
        ("camera.stream:=udp://127.0.0.1", "needs a port"),
    ],
)
def test_a_bad_parameter_is_one_line_and_a_failed_exit(parameter, cause):
    with Rig(parameter, wait=False) as rig:
        assert rig.process.wait(60) == 1
        assert cause in rig.log
        assert "Traceback" not in rig.log


def test_an_unexpected_error_while_the_back_end_opens_reaches_the_log():
    with Rig("precision:=fp32", faulty=True, wait=False) as rig:
        assert rig.process.wait(60) == 1
        assert "KeyError()" in rig.log and "in open_or_fail" in rig.log


def test_the_built_in_dive_played_live_gives_a_cloud():
    mount = (f"{name}:={value}" for name, value in MOUNT.items())
    with (
        Rig(*mount, listen=["points"]) as rig,
        python("-m", "aquamds_ros", "demo", "--publish", "--namespace", rig.namespace),
    ):
        assert until(lambda: rig.received["points"], 60)[0].width > 5000


def test_replay_gives_what_the_live_node_gives(aquamds, tmp_path, dive):
    listen = ("depth/image", "points", "enhanced/image", "preview/compressed")
    with (
        Rig(FORWARD, listen=listen) as rig,
        closing(BagWriter(tmp_path / "in", types=standard_types())) as bag,
    ):

        def deliver(topic, spec):
            bag.write(f"/{topic}", rig.stamp + (topic == "image"), spec)
            rig.send(topic, spec)
            time.sleep(0.05)

        rig.connect("image", topics.IMAGE)
        deliver("camera_info", messages.camera_info(rig.header(), CAMERA))
        for index, rgb in enumerate(dive[:8]):
            head = rig.header()
            deliver("range", range_reading(rig.header(0, "sounder"), 4 + index / 20))
            deliver("image", messages.image(head, rgb, "rgb8"))
            rig.answer(listen[-1])
        live = {f"/aquamds/{topic}": bytes(rig.answer(topic).data) for topic in listen}
    aquamds("run", tmp_path / "in", "-o", tmp_path / "out", "-p", FORWARD)
    with AnyReader([tmp_path / "out"]) as out:
        last = {c.topic: out.deserialize(data, c.msgtype) for c, _, data in out.messages()}
    assert [topic for topic, data in live.items() if bytes(last[topic].data) != data] == []
