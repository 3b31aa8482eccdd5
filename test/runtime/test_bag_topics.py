"""Which of a bag's topics replay takes."""

from contextlib import closing

import pytest

from aquamds_ros import AquaError
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.io.sources import Frame, Selection
from aquamds_ros.replay.bag_topics import choose_topics
from aquamds_ros.replay.inputs import open_source
from aquamds_ros.ros import messages, topics
from support.footage import shades
from support.synthetic import CAMERA


def test_topics_are_found_by_type_and_name():
    kinds = {
        "/left/image_raw": topics.IMAGE,
        "/left/image_raw/compressed": topics.COMPRESSED,
        "/left/camera_info": topics.INFO,
        "/sonar/cloud": topics.CLOUD,
        "/truth/depth": topics.IMAGE,
    }
    assert choose_topics(kinds, {}) == {
        "/left/image_raw": "image",
        "/left/camera_info": "camera_info",
    }
    kinds["/right/image_raw/compressed"] = topics.COMPRESSED
    with pytest.raises(
        AquaError, match="--image-topic: /left/image_raw, /right/image_raw/compressed"
    ):
        choose_topics(kinds, {})
    assert choose_topics(kinds, {"image": "right/image_raw/compressed"}) == {
        "/right/image_raw/compressed": "image"
    }


@pytest.mark.parametrize(
    ("frames", "paired"),
    [
        ({"/cam/image_raw": "a", "/cam/camera_info": "b"}, "/cam/camera_info"),
        ({"/cam/image/compressed": "", "/cam/camera_info": ""}, "/cam/camera_info"),
        ({"/image_raw": "a", "/usb/camera_info": "a"}, "/usb/camera_info"),
        ({"video/front/stream": "a", "/camera_info": ""}, "/camera_info"),
        ({"/left_image": "a", "/left_info": "a", "/right_info": "a"}, "/left_info"),
        ({"/front/image_raw": "front", "/down/camera_info": "down"}, None),
        ({"/front/image_raw": "", "/down/camera_info": ""}, None),
        ({"/stereo/left/image": "a", "/stereo/right/camera_info": "a"}, None),
        ({"/cam0/image_raw": "", "/cam1/camera_info": ""}, None),
        ({"/front/image_raw": "front", "/camera_info": "down"}, None),
        ({"/front/image_raw": "", "/image_raw": "", "/camera_info": ""}, None),
        ({"/cam/image_right": "r", "/cam/image_left": "l", "/cam/camera_info": "l"}, None),
        (
            {"/cam/image_left": "l", "/cam/image_right": "r", "/cam/camera_info": "l"},
            "/cam/camera_info",
        ),
    ],
)
def test_images_are_paired_only_with_their_own_cameras_calibration(frames, paired):
    kinds = {topic: topics.INFO if "info" in topic else topics.IMAGE for topic in frames}
    chosen = choose_topics(kinds, {"image": next(iter(frames))}, frames.get)
    assert next((topic for topic in chosen if chosen[topic] == "camera_info"), None) == paired


def test_frames_are_read_from_the_bag_and_the_pairing_can_be_forced(tmp_path, caplog):
    with closing(BagWriter(tmp_path)) as bag:
        bag.write("/camera_info", 1, messages.camera_info(messages.header(1, "down"), CAMERA))
        bag.write(
            "/front/image", 2, messages.image(messages.header(2, "front"), *shades(1), "rgb8")
        )
    assert [type(event) for event in open_source(tmp_path).events(Selection())] == [Frame]
    assert "--camera-info-topic" in caplog.text
    assert len(list(open_source(tmp_path, {"camera_info": "camera_info"}).events(Selection()))) == 2


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["/odom", "/aquamds/odometry", "/truth/odom"], "/odom"),
        (["/dvl/odom", "/odometry/filtered"], "/odometry/filtered"),
        (["/dvl/odom", "/mavros/odom"], None),
    ],
)
def test_odometry_is_found_by_type_and_never_guessed(names, chosen):
    kinds = {"/image": topics.IMAGE} | dict.fromkeys(names, topics.ODOMETRY)
    assert list(choose_topics(kinds, {}))[1:] == ([chosen] if chosen else [])
    assert choose_topics(kinds, {"odometry": names[1]})[names[1]] == "odometry"
