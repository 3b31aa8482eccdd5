"""Where the node's frames come from: a camera's topics, or a stream."""

import time
from collections import deque
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.packets import Packet
from aquamds_ros.node import transport
from aquamds_ros.node.subscription import Matched
from aquamds_ros.node.worker import Worker
from aquamds_ros.ros.camera_input import (
    CAMERA_TOPICS,
    CAMERA_TYPES,
    CameraFrame,
    camera_header,
    frame_of,
    packet_of,
)
from aquamds_ros.ros.diagnostics import SILENCE
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_ros.settings import CameraSettings

if TYPE_CHECKING:
    from aquamds_ros.io.decoding import LiveDecoder

_FLOWING = 1.0  # seconds since its last frame, for which a transport keeps others unsubscribed


class _Video:
    """Packets to the worker's frames. Nothing is decoded while no output has a subscriber."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._decoder: LiveDecoder | None = None
        self._skipped = False
        self._last_packet = -SILENCE

    def put(self, packet: Packet) -> None:
        """The packet's tag is its header."""
        now = time.monotonic()
        if not self._worker.wanted():
            self._worker.health.received(now)
            self._skipped = True
            return
        if not self._decoder:
            from aquamds_ros.io.decoding import LiveDecoder

            self._decoder = LiveDecoder(self._offer, self._worker.reject_frame)
        lost, self._skipped, self._last_packet = packet.follows_loss or self._skipped, False, now
        self._decoder.put(packet._replace(tag=(packet.tag, now), follows_loss=lost))

    def _offer(self, tag: tuple[Any, float], frame: Any) -> None:
        header, received = tag
        if self._decoder and self._decoder.behind:
            self._worker.health.received(received)
            self._worker.drop_frame()
        else:
            self._worker.offer_frame(frame_of((header, frame)), received)

    def warnings(self) -> list[str]:
        arriving = time.monotonic() - self._last_packet < SILENCE
        waiting = arriving and self._decoder and not self._decoder.running
        return ["the video is waiting for a keyframe"] if waiting else []

    def close(self) -> None:
        if self._decoder:
            self._decoder.close()


class StreamCamera:
    """A stream has no headers, so each frame is stamped with the ROS time at which it came."""

    def __init__(self, worker: Worker, settings: CameraSettings) -> None:
        from aquamds_ros.io.stream import Stream

        self._worker, self._frame_id = worker, settings.frame_id
        self._video = _Video(worker)
        self._stream = Stream(settings.stream, self._put)
        self.name = self._stream.name
        self.subscriptions: dict[str, Matched] = {}

    def _put(self, packet: Packet) -> None:
        sec, nanosec = divmod(max(round(self._worker.ros_time(packet.tag) * 1e9), 0), 10**9)
        stamp = SimpleNamespace(sec=sec, nanosec=nanosec)
        self._video.put(packet._replace(tag=SimpleNamespace(stamp=stamp, frame_id=self._frame_id)))

    def follow(self) -> None:
        """The stream reconnects by itself."""

    def warnings(self) -> list[str]:
        return [self._stream.fault] if self._stream.fault else self._video.warnings()

    def close(self) -> None:
        self._stream.close()
        self._video.close()


class TopicCamera:
    """`image` may have any camera type. Below it lie image_transport's topics."""

    def __init__(self, node: Any, worker: Worker, settings: CameraSettings) -> None:
        self._worker, self._video = worker, _Video(worker)
        self._decode = Decoder(settings.bit_depth)
        self.name = node.resolve_topic_name("image")

        def subscription(topic: str) -> Matched:
            plain = node.resolve_topic_name(topic, only_expand=True)
            remapped = topic == "image" or node.resolve_topic_name(topic) != plain
            name = topic if remapped else self.name + topic.removeprefix("image")
            kinds = CAMERA_TYPES if topic == "image" else [CAMERA_TOPICS[topic]]
            return Matched(node, name, kinds, partial(self._hear, topic))

        self.subscriptions = {topic: subscription(topic) for topic in CAMERA_TOPICS}
        self._recent: deque[tuple[float, str]] = deque(maxlen=60)  # stamps, and their topics
        self._twice = False  # the camera sends each frame both raw and compressed
        self._began = time.monotonic()

    def _outranked(self, topic: str) -> bool:
        """Whether a transport with less loss is delivering."""
        better = list(self.subscriptions.values())[: list(CAMERA_TOPICS).index(topic)]
        return any(one.silence < _FLOWING for one in better)

    def _hear(self, topic: str, message: Any) -> None:
        stamp = seconds_of(camera_header(message))
        try:
            packet = packet_of(message)
        except InputError as error:
            self._worker.reject_frame(str(error))
            return
        if packet and self._outranked(topic):
            return
        if not packet and any(
            stamp == earlier and topic != source and self.subscriptions[source].silence < _FLOWING
            for earlier, source in self._recent
        ):
            self._twice = True
            return
        self._recent.append((stamp, topic))
        if packet:
            self._video.put(packet)
        else:
            frame = CameraFrame(message.header, partial(self._decode, message))
            self._worker.offer_frame(frame, time.monotonic())

    def follow(self) -> None:
        """A transport that is not needed would cost the camera time, for nothing."""
        self._twice &= self._outranked("image/compressed")
        for topic, matched in self.subscriptions.items():
            spare = self._twice if topic == "image/compressed" else self._outranked(topic)
            matched.follow(not spare)

    def warnings(self) -> list[str]:
        offered = [one for one in self.subscriptions.values() if one.publishers]
        found = self._video.warnings()
        if all(one.missing_package for one in offered):
            found += [
                f"{one.name} cannot be read: install {one.missing_package}" for one in offered
            ]
        if any(not one.reliable and not one.missing_package for one in offered):
            fix = transport.fix_for_losses()
            stamps = sorted(stamp for stamp, _ in self._recent)
            gaps = sorted(b - a for a, b in pairwise(stamps) if b > a)
            if not stamps and time.monotonic() - self._began > 3:
                found.append(f"a best-effort camera is there but nothing arrives: {fix}")
            elif len(gaps) > 8 and sum(gap > 1.7 * gaps[1] for gap in gaps) > len(gaps) / 6:
                found.append(f"frames are lost on the way here: {fix}")
        return found

    def close(self) -> None:
        for matched in self.subscriptions.values():
            matched.close()
        self._video.close()
