"""The topics that carry a frame's Output."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.io import codecs
from aquamds_ros.io.message_spec import MessageSpec
from aquamds_ros.ros import messages
from aquamds_ros.ros.output import Output
from aquamds_ros.ros.sensors import TF

Make = Callable[[MessageSpec, Output], MessageSpec]  # from the frame's header


class Topic(NamedTuple):
    kind: str
    group: str  # its name in `aquamds run --outputs`
    needs: tuple[str, ...]  # the attributes of Output without which it is silent
    make: Make


def _map(values: Callable[[Output], Floats], encoding: str = "32FC1") -> Make:
    return lambda head, output: messages.image(head, values(output), encoding)


def _colour(image: Callable[[Output], Bytes]) -> Make:
    def make(head: MessageSpec, output: Output) -> MessageSpec:
        rgb, encoding = image(output), output.settings.output.encoding
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) if encoding == "bgr8" else rgb
        return messages.image(head, pixels, encoding)

    return make


def _info(like: Callable[[Output], Floats]) -> Make:
    def make(head: MessageSpec, output: Output) -> MessageSpec:
        assert output.camera
        return messages.camera_info(head, output.camera.resized(size_of(like(output))))

    return make


def _rgbd_info(head: MessageSpec, output: Output) -> MessageSpec:
    return messages.camera_info(head, output.rgbd_camera)


def _cloud(head: MessageSpec, output: Output) -> MessageSpec:
    return messages.cloud(head, output.cloud())


def _scan(head: MessageSpec, output: Output) -> MessageSpec:
    scan = output.settings.scan
    return messages.scan(messages.in_frame(head, scan.frame), output.scan(), scan.range_max)


def _odometry(head: MessageSpec, output: Output) -> MessageSpec:
    assert output.egomotion
    fixed = messages.in_frame(head, output.settings.output.odometry_frame)
    return messages.odometry(fixed, head.fields["frame_id"], output.egomotion)


def _tf(head: MessageSpec, output: Output) -> MessageSpec:
    assert output.egomotion and output.camera_from_child
    settings = output.settings.output
    pose = output.egomotion.world_from_camera @ output.camera_from_child
    fixed = messages.in_frame(head, settings.odometry_frame)
    link = fixed, settings.tf_frame, pose.translation.tolist(), pose.quaternion
    return messages.transforms([link])


def _compressed(head: MessageSpec, output: Output) -> MessageSpec:
    settings = output.settings.output
    rgb = output.reduced(settings.compressed_size)
    width, height = size_of(rgb)
    if (share := settings.compressed_size / max(width, height)) < 1:
        rgb = shrink(rgb, (max(1, round(share * width)), max(1, round(share * height))))
    return messages.jpeg(head, codecs.encode(rgb, ".jpg", settings.compressed_quality))


def _preview(head: MessageSpec, output: Output) -> MessageSpec:
    quality = output.settings.output.preview_quality
    return messages.jpeg(head, codecs.encode(output.preview(), ".jpg", quality))


IMAGE, COMPRESSED, INFO, CLOUD, SCAN = (
    f"sensor_msgs/msg/{name}"
    for name in ("Image", "CompressedImage", "CameraInfo", "PointCloud2", "LaserScan")
)
ODOMETRY = "nav_msgs/msg/Odometry"
_METRIC = ("scale",)
# Under the node's own name, in the order they are sent: a planner's inputs first.
TOPICS = {
    "odometry": Topic(ODOMETRY, "odometry", ("egomotion",), _odometry),
    "depth/camera_info": Topic(INFO, "depth", _METRIC, _info(lambda o: o.metric_depth)),
    "depth/image": Topic(IMAGE, "depth", _METRIC, _map(lambda o: o.metric_depth)),
    "scan": Topic(SCAN, "scan", ("scale", "level_from_camera"), _scan),
    "points": Topic(CLOUD, "points", _METRIC, _cloud),
    "depth/relative": Topic(IMAGE, "relative", (), _map(lambda o: o.result.relative_depth)),
    "depth/confidence": Topic(IMAGE, "confidence", (), _map(lambda o: o.confidence)),
    "depth/open_water": Topic(IMAGE, "open_water", (), _map(lambda o: o.result.open_water)),
    "normals/image": Topic(IMAGE, "normals", (), _map(lambda o: o.result.normals, "32FC3")),
    "enhanced/camera_info": Topic(INFO, "enhanced", ("camera",), _info(lambda o: o.rgb)),
    "enhanced/image": Topic(IMAGE, "enhanced", (), _colour(lambda o: o.result.enhanced)),
    "enhanced/image/compressed": Topic(COMPRESSED, "compressed", ("compressed_due",), _compressed),
    "rgbd/camera_info": Topic(INFO, "rgbd", _METRIC, _rgbd_info),
    "rgbd/depth": Topic(IMAGE, "rgbd", _METRIC, _map(Output.rgbd_depth)),
    "rgbd/image": Topic(IMAGE, "rgbd", _METRIC, _colour(Output.rgbd_image)),
    "preview/compressed": Topic(COMPRESSED, "preview", (), _preview),
}
GROUPS = tuple(dict.fromkeys(topic.group for topic in TOPICS.values()))
COLOUR_GROUPS = {"enhanced", "compressed"}  # these need no motion and no scale
# The node sends this too, first, if `output.tf_frame` asks for it.
WITH_TF = {"/tf": Topic(TF, "tf", ("egomotion", "camera_from_child"), _tf), **TOPICS}


def build_messages(
    output: Output, head: MessageSpec, wanted: Iterable[str]
) -> Iterator[tuple[str, MessageSpec]]:
    for name in wanted:
        topic = WITH_TF[name]
        if all(getattr(output, need) for need in topic.needs):
            yield name, topic.make(head, output)
