"""A bag as a stream of the node's inputs."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.bags.reader import Bag
from aquamds_ros.io.sources import Events, Frame, Selection, SensorMessage, Source
from aquamds_ros.replay.bag_topics import choose_topics
from aquamds_ros.ros.camera_input import CAMERA_TYPES, CameraDecoder, CameraFrame, camera_header
from aquamds_ros.ros.processor import INPUTS

log = logging.getLogger(__name__)
_LATCHED = ("camera_info", "/tf_static")  # still hold when the chosen span begins
_FIRST_MESSAGES = 300  # among which each camera's frame is looked for


class BagSource(Source):
    rate: Fraction = Fraction(30)  # only a hint to video players; each frame keeps its own time

    def __init__(self, path: Path, topics: Mapping[str, str | None], bit_depth: int) -> None:
        self.bag, self._bit_depth = Bag(path), bit_depth
        # ROS 1's old tf/tfMessage has the same fields as its successor.
        self._kinds = {
            c.topic: c.kind.replace("tf/msg/tfMessage", INPUTS["/tf"])
            for c in sorted(self.bag.counts)
        }
        self._names = choose_topics(self._kinds, topics, lambda t: self._frame_ids.get(t, ""))
        log.info("reading %s", ", ".join(self._names))
        self._camera = next(iter(self._names))
        self.count = sum(n for one, n in self.bag.counts.items() if one.topic == self._camera)
        self._undecoded, self._stopped = 0, False

    @cached_property
    def _frame_ids(self) -> dict[str, str]:
        types, frames = (*CAMERA_TYPES, INPUTS["camera_info"]), {}
        topics = [topic for topic, kind in self._kinds.items() if kind in types]
        with closing(self.bag.records(topics)) as records:
            for record in itertools.islice(records, _FIRST_MESSAGES):
                with suppress(InputError):
                    header = camera_header(self.bag.deserialise(record))
                    frames[record.channel.topic] = header.frame_id.lstrip("/")
                if len(frames) == len(topics):
                    break
        return frames

    def events(self, selection: Selection) -> Events:
        index, taken = -1, 0
        for recorded, item in self._items(selection):
            if isinstance(item, SensorMessage):
                yield item
                continue
            time = self._seconds(recorded)
            index += isinstance(item, CameraFrame)
            if time < selection.start:
                continue
            try:
                if isinstance(item, InputError):
                    raise item
                taken += 1
                if (taken - 1) % selection.stride == 0:
                    yield Frame(f"{index:06}", time, item.rgb(), item, recorded)
            except InputError as error:
                topic = "" if error is item else f"{self._camera} "
                yield InputError(f"{topic}at {time:.2f} s: {error}")

    def _items(
        self, selection: Selection
    ) -> Iterator[tuple[int, CameraFrame | SensorMessage | InputError]]:
        """Every camera message is decoded, even before the span: video frames need earlier ones."""
        decoder, before_span = CameraDecoder(self._bit_depth), 0
        last = start = self.bag.start + round(selection.start * 1e9)
        for record in self.bag.records(self._names):
            name = self._names[record.channel.topic]
            if self._seconds(record.time) > selection.end or self._stopped:
                break
            try:
                if name == "image":
                    last = record.time
                    yield from ((last, f) for f in decoder.decode(self.bag.deserialise(record)))
                elif record.time >= start or name in _LATCHED:
                    message = self.bag.deserialise(record)
                    yield record.time, SensorMessage(name, message, max(record.time, start))
            except InputError as error:
                yield record.time, InputError(f"{record.channel.topic}: {error}")
            before_span = decoder.undecoded if record.time < start else before_span
        for late, frame in enumerate(decoder.flush(), 1):
            yield last + round(late * 10**9 / self.rate), frame
        self._undecoded = decoder.undecoded - before_span

    def _seconds(self, recorded: int) -> float:
        return (recorded - self.bag.start) / 1e9

    def losses(self) -> list[str]:
        undecoded = (
            f"{self._undecoded} frames on {self._camera} cannot be decoded: "
            "they come before the first keyframe, or after a lost packet"
        )
        return [
            *self.bag.losses.values(),
            *([undecoded] if self._undecoded > 0 else []),
            *self.unread,
        ]

    def stop(self) -> None:
        self._stopped = True
