"""Where replay's results go: files, or a bag."""

import csv
import shutil
from collections.abc import Collection
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.files import atomic, check_space
from aquamds_ros.io.images import write_image
from aquamds_ros.io.sources import Frame, SensorMessage
from aquamds_ros.replay import summary
from aquamds_ros.ros import diagnostics, messages, topics
from aquamds_ros.ros.processor import INPUTS, TF, header_of
from aquamds_ros.ros.topics import Output

NODE = "aquamds"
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


def clear(folder: Path) -> None:
    """Remove what an earlier run left, and nothing else."""
    if not summary.is_ours(folder / summary.FILE):
        return
    for group in topics.GROUPS:
        if (folder / group).is_dir():
            shutil.rmtree(folder / group)
    bag = (f"{folder.name}.mcap", f"{folder.name}.db3", "metadata.yaml")
    for name in (*bag, "enhanced.mp4", "preview.mp4", "frames.csv", summary.SHEET, summary.FILE):
        (folder / name).unlink(missing_ok=True)


class Files:
    """A folder for each output, with a file for each frame; moving images become two videos."""

    def __init__(
        self, folder: Path, groups: Collection[str], rate: Fraction | None, as_images: bool
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._groups = folder, groups
        self._rate = None if as_images else rate
        self._open = ExitStack()
        self._videos: dict[str, Any] = {}
        self._times = None
        if rate:
            self._times = csv.writer(
                self._open.enter_context((folder / "frames.csv").open("w", newline=""))
            )
            self._times.writerow(("frame", "seconds", "metres_per_unit"))

    def add_message(self, event: SensorMessage) -> None:
        """Files have no place for tf."""

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        check_space(self._folder, output.result.enhanced.nbytes)
        result = output.result
        for group in self._groups:
            stem = f"{self._folder / group / frame.name}"
            if group == "enhanced":
                self._image(group, result.enhanced, frame.time, Path(f"{stem}.png"))
            elif group == "preview":
                self._image(group, output.preview(), frame.time, Path(f"{stem}.jpg"))
            elif group == "relative":
                write_image(Path(f"{stem}.tiff"), result.relative_depth)
            elif group == "normals":
                write_image(
                    Path(f"{stem}.png"),
                    cv2.convertScaleAbs(result.normals, alpha=127.5, beta=127.5),
                )
            elif group == "confidence":
                write_image(Path(f"{stem}.png"), cv2.convertScaleAbs(result.confidence, alpha=255))
            elif group == "depth" and output.scale:
                write_image(Path(f"{stem}.tiff"), output.metric_depth)
            elif group == "points" and output.scale:
                write_ply(Path(f"{stem}.ply"), output.cloud())
        if self._times:
            self._times.writerow(
                (
                    frame.name,
                    f"{frame.time:.6f}",
                    f"{output.scale.factor:.5g}" if output.scale else "",
                )
            )

    def _image(self, group: str, rgb: Bytes, time: float, path: Path) -> None:
        if self._rate is None:
            write_image(path, rgb)
            return
        if group not in self._videos:
            from aquamds_ros.io.video import VideoWriter

            self._videos[group] = VideoWriter(self._folder / f"{group}.mp4", self._rate)
            self._open.callback(self._videos[group].close)
        self._videos[group].write(rgb, time)

    def close(self) -> None:
        self._open.close()


class Topics:
    """A bag of what the node would have published, with the recording's tf."""

    def __init__(self, folder: Path, groups: Collection[str], storage: str) -> None:
        from aquamds_ros.io.bags.writer import BagWriter

        self._bag = BagWriter(folder, storage)
        self._wanted = [name for name, topic in topics.TOPICS.items() if topic.group in groups]

    def add_message(self, event: SensorMessage) -> None:
        if INPUTS[event.topic] == TF:
            links = [
                (
                    header_of(link),
                    link.child_frame_id.lstrip("/"),
                    (t.x, t.y, t.z),
                    (q.x, q.y, q.z, q.w),
                )
                for link in event.message.transforms
                for t, q in [(link.transform.translation, link.transform.rotation)]
            ]
            self._bag.write(event.topic, event.recorded, messages.transforms(links))

    def write(self, frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
        head = header_of(frame.message)
        for name, spec in topics.build_messages(output, head, self._wanted):
            self._bag.write(f"/{NODE}/{name}", frame.recorded, spec)
        if statuses:
            self._bag.write(
                "/diagnostics", frame.recorded, diagnostics.diagnostic_array(head, NODE, statuses)
            )

    def close(self) -> None:
        self._bag.close()
