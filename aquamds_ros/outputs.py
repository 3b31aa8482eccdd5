"""What comes of one frame, and the topics that carry it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2

from aquamds_ros import codecs, frames, views
from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.geometry.camera import Camera
from aquamds_ros.geometry.cloud import metric_depth, point_cloud
from aquamds_ros.geometry.tracker import Scale
from aquamds_ros.messages import drafts
from aquamds_ros.messages.drafts import Draft
from aquamds_ros.pipeline import Result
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
    def metres(self) -> Floats:
        assert self.camera and self.scale
        return metric_depth(self.result, self.camera, self.scale, self.settings.min_confidence)

    def cloud(self) -> Floats:
        assert self.camera
        return point_cloud(self.result, self.camera, self.metres, self.settings.cloud_stride)

    def preview(self) -> Bytes:
        return views.preview(self.rgb, self.result, self.settings.preview_size)


class Topic(NamedTuple):
    kind: str
    group: str  # its name in `aquamds run --outputs`
    needs: str | None  # the field of Output without which it is silent
    make: Callable[[Draft, Output], Draft]


def _enhanced(head: Draft, output: Output) -> Draft:
    pixels, encoding = output.result.enhanced, output.settings.encoding
    return drafts.image(
        head, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if encoding == "bgr8" else pixels, encoding
    )


def _info(head: Draft, output: Output, like: Floats) -> Draft:
    assert output.camera
    return drafts.camera_info(head, output.camera.resized(frames.size_of(like)))


def _preview(head: Draft, output: Output) -> Draft:
    return drafts.jpeg(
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
    "depth/image": Topic(IMAGE, "depth", "scale", lambda h, o: drafts.image(h, o.metres, "32FC1")),
    "points": Topic(CLOUD, "points", "scale", lambda h, o: drafts.cloud(h, o.cloud())),
    "depth/relative": Topic(
        IMAGE, "relative", None, lambda h, o: drafts.image(h, o.result.relative_depth, "32FC1")
    ),
    "depth/confidence": Topic(
        IMAGE, "confidence", None, lambda h, o: drafts.image(h, o.result.confidence, "32FC1")
    ),
    "normals/image": Topic(
        IMAGE, "normals", None, lambda h, o: drafts.image(h, o.result.normals, "32FC3")
    ),
    "enhanced/camera_info": Topic(INFO, "enhanced", "camera", lambda h, o: _info(h, o, o.rgb)),
    FULL_RESOLUTION: Topic(IMAGE, "enhanced", None, _enhanced),
    "preview/compressed": Topic(COMPRESSED, "preview", None, _preview),
}
GROUPS = tuple(dict.fromkeys(topic.group for topic in TOPICS.values()))


def messages(output: Output, head: Draft, wanted: Iterable[str]) -> Iterator[tuple[str, Draft]]:
    for name in wanted:
        topic = TOPICS[name]
        if topic.needs is None or getattr(output, topic.needs):
            yield name, topic.make(head, output)
