"""What comes of one frame, and the topics that carry it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.result import Result
from aquamds_ros.depth.cloud import point_cloud
from aquamds_ros.depth.validity import metric_depth
from aquamds_ros.io import codecs, views
from aquamds_ros.io.message_spec import MessageSpec
from aquamds_ros.ros import messages
from aquamds_ros.scale.tracker import Scale
from aquamds_ros.settings import OutputSettings


@dataclass(frozen=True)
class Output:
    """Anything beyond the pipeline's result is worked out only when it is asked for."""

    rgb: Bytes
    result: Result
    camera: Camera | None  # None when uncalibrated
    scale: Scale | None
    settings: OutputSettings

    @cached_property
    def metric_depth(self) -> Floats:
        assert self.camera and self.scale
        return metric_depth(self.result, self.camera, self.scale, self.settings.min_confidence)

    def cloud(self) -> Floats:
        assert self.camera
        return point_cloud(self.result, self.camera, self.metric_depth, self.settings.cloud_stride)

    def preview(self) -> Bytes:
        return views.preview(self.rgb, self.result, self.settings.preview_size)


class Topic(NamedTuple):
    kind: str
    group: str  # its name in `aquamds run --outputs`
    needs: str | None  # the field of Output without which it is silent
    make: Callable[[MessageSpec, Output], MessageSpec]


def _enhanced(head: MessageSpec, output: Output) -> MessageSpec:
    pixels, encoding = output.result.enhanced, output.settings.encoding
    return messages.image(
        head, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if encoding == "bgr8" else pixels, encoding
    )


def _info(head: MessageSpec, output: Output, like: Floats) -> MessageSpec:
    assert output.camera
    return messages.camera_info(head, output.camera.resized(size_of(like)))


def _preview(head: MessageSpec, output: Output) -> MessageSpec:
    return messages.jpeg(
        head, codecs.encode(output.preview(), ".jpg", output.settings.preview_quality)
    )


IMAGE, COMPRESSED, INFO, CLOUD = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo", "PointCloud2")
)
FULL_RESOLUTION = "enhanced/image"
# Under the node's own name, in the order they are sent: a planner's inputs first.
TOPICS = {
    "depth/camera_info": Topic(
        INFO, "depth", "scale", lambda h, o: _info(h, o, o.result.relative_depth)
    ),
    "depth/image": Topic(
        IMAGE, "depth", "scale", lambda h, o: messages.image(h, o.metric_depth, "32FC1")
    ),
    "points": Topic(CLOUD, "points", "scale", lambda h, o: messages.cloud(h, o.cloud())),
    "depth/relative": Topic(
        IMAGE, "relative", None, lambda h, o: messages.image(h, o.result.relative_depth, "32FC1")
    ),
    "depth/confidence": Topic(
        IMAGE, "confidence", None, lambda h, o: messages.image(h, o.result.confidence, "32FC1")
    ),
    "normals/image": Topic(
        IMAGE, "normals", None, lambda h, o: messages.image(h, o.result.normals, "32FC3")
    ),
    "enhanced/camera_info": Topic(INFO, "enhanced", "camera", lambda h, o: _info(h, o, o.rgb)),
    FULL_RESOLUTION: Topic(IMAGE, "enhanced", None, _enhanced),
    "preview/compressed": Topic(COMPRESSED, "preview", None, _preview),
}
GROUPS = tuple(dict.fromkeys(topic.group for topic in TOPICS.values()))


def build_messages(
    output: Output, head: MessageSpec, wanted: Iterable[str]
) -> Iterator[tuple[str, MessageSpec]]:
    for name in wanted:
        topic = TOPICS[name]
        if topic.needs is None or getattr(output, topic.needs):
            yield name, topic.make(head, output)
