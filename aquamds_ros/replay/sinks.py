"""Where replay's results go: files, or a bag."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.files import atomic, check_space
from aquamds_ros.io.images import write_image
from aquamds_ros.io.photos import write_photo
from aquamds_ros.io.sources import Frame, SensorMessage, Source, VideoSource
from aquamds_ros.io.trajectory import tum_line
from aquamds_ros.replay.destination import (
    METRIC_GROUPS,
    SUFFIXES,
    TRAJECTORY,
    VIDEO_GROUPS,
    Destination,
)
from aquamds_ros.ros import diagnostics, messages, topics
from aquamds_ros.ros.output import Output
from aquamds_ros.ros.processor import INPUTS
from aquamds_ros.ros.sensors import TF

log = logging.getLogger(__name__)
NODE = "aquamds"
_CONTENTS: dict[str, Callable[[Output], Floats]] = {
    "enhanced": lambda output: output.result.enhanced,
    "preview": Output.preview,
    "relative": lambda output: output.result.relative_depth,
    "normals": lambda output: cv2.convertScaleAbs(output.result.normals, alpha=127.5, beta=127.5),
    "confidence": lambda output: cv2.convertScaleAbs(output.confidence, alpha=255),
    "open_water": lambda output: cv2.convertScaleAbs(output.result.open_water, alpha=255),
    "depth": lambda output: output.metric_depth,
    "points": Output.cloud,
}
_PLY_HEADER = """ply
format binary_little_endian 1.0
comment metres, in the camera's optical frame
element vertex {}
{}end_header
"""
_PLY_FIELDS = (("float", "x y z"), ("uchar", "blue green red unused"), ("float", "nx ny nz"))


def write_ply(path: Path, points: Floats) -> None:
    """A POINT's bytes are already a PLY vertex."""
    properties = "".join(
        f"property {kind} {name}\n" for kind, names in _PLY_FIELDS for name in names.split()
    )
    with atomic(path) as partial:
        partial.write_bytes(_PLY_HEADER.format(len(points), properties).encode() + points.tobytes())


class Sink:
    """One thread opens, fills and closes it."""

    def add_message(self, event: SensorMessage) -> None:
        """Only a bag has a place for tf."""

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Leaves the frames so far readable."""


class Files(Sink):
    """A folder for each output, with a file for each frame; moving images become two videos."""

    def __init__(self, destination: Destination, source: Source, stride: int) -> None:
        self._destination, self._request = destination, destination.request
        self._groups = [group for group in SUFFIXES if group in self._request.groups]
        self._rate = source.rate / stride if source.rate else None
        self._original = source.reader if isinstance(source, VideoSource) else None
        self._videos: dict[str, Any] = {}
        self._open = ExitStack()

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        check_space(self._destination.manifest.folder, frame.rgb.nbytes)
        for group in self._groups:
            if group in METRIC_GROUPS and not output.scale:
                continue
            content = _CONTENTS[group](output)
            if group in VIDEO_GROUPS and self._rate and self._request.format != "pictures":
                self._video(group).write(content, frame.time)
                continue
            path = self._destination.claim(
                self._destination.of_frame(group, frame.name), frame.name
            )
            if group == "points":
                write_ply(path, content)
            elif group == "enhanced" and frame.path:
                write_photo(path, content, frame.path, self._request.quality.jpeg)
            else:
                write_image(path, content, self._request.quality.jpeg)

    def _video(self, group: str) -> Any:
        from aquamds_ros.io.video_writer import VideoWriter

        if group not in self._videos:
            assert self._rate
            path = self._destination.claim(self._destination.whole(group, ".mp4"))
            writer = VideoWriter(path, self._rate, self._request.quality.crf, self._original)
            self._videos[group] = self._open.enter_context(closing(writer))
        return self._videos[group]

    def close(self) -> None:
        self._open.close()


class Trajectory(Sink):
    """The optical frame's poses: those in metres if there are any, and else those of no unit."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._metric: list[str] = []
        self._visual: list[str] = []
        self._segment: int | None = None
        self._status = "no frames"

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        time, odometry = output.result.time, output.result.odometry
        self._status = output.result.status
        if output.egomotion:
            self._metric.append(tum_line(time, output.egomotion.world_from_camera))
        elif odometry and not self._metric:
            if self._segment not in (None, odometry.segment):
                self._visual.append("# tracking began again here, with another unit\n")
            self._segment = odometry.segment
            self._visual.append(tum_line(time, odometry.world_from_camera))

    def close(self) -> None:
        if lines := self._metric or self._visual:
            unit = "in metres" if self._metric else "not in metres"
            with atomic(self._destination.claim(self._destination.whole(*TRAJECTORY))) as partial:
                partial.write_text(f"# time tx ty tz qx qy qz qw, {unit}\n{''.join(lines)}")
        elif not self._destination.request.wants_metric_depth:  # or its lack has been explained
            log.warning("no trajectory: %s", self._status)


class Topics(Sink):
    """A bag of what the node would have published, with the recording's tf."""

    def __init__(self, destination: Destination, storage: str) -> None:
        from aquamds_ros.io.bags.writer import BagWriter

        paths = [destination.claim(name) for name in destination.bag(storage)]
        self._bag, groups = (
            BagWriter(paths[0].parent.absolute(), storage),
            destination.request.groups,
        )
        self._wanted = [name for name, topic in topics.TOPICS.items() if topic.group in groups]

    def add_message(self, event: SensorMessage) -> None:
        if INPUTS[event.topic] == TF:
            links = [
                (
                    messages.header_like(link.header),
                    link.child_frame_id.lstrip("/"),
                    (t.x, t.y, t.z),
                    (q.x, q.y, q.z, q.w),
                )
                for link in event.message.transforms
                for t, q in [(link.transform.translation, link.transform.rotation)]
            ]
            self._bag.write(event.topic, event.recorded, messages.transforms(links))

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        head = messages.header_like(frame.message.header)
        for name, spec in topics.build_messages(output, head, self._wanted):
            self._bag.write(f"/{NODE}/{name}", frame.recorded, spec)
        if statuses:
            self._bag.write(
                "/diagnostics", frame.recorded, diagnostics.diagnostic_array(head, NODE, statuses)
            )

    def close(self) -> None:
        self._bag.close()
