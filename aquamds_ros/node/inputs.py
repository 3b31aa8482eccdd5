"""Subscriptions that follow their publishers."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from aquamds_ros.node import transport
from aquamds_ros.node.runtime import message_class
from aquamds_ros.ros.processor import INPUTS, Processor
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_ros.ros.topics import COMPRESSED, IMAGE

_IMAGE_TOPICS = {"image": IMAGE, "image/compressed": COMPRESSED}
_DEPTHS = {"/tf": 100, "/tf_static": 100, "range": 20, "dvl": 20}


class Matched:
    """A subscription with the strictest QoS that all of the topic's publishers offer.

    Best effort loses large frames that reliable would deliver, and reliable does not hear a
    best-effort publisher at all.
    """

    def __init__(self, node: Any, topic: str, kind: str, callback: Callable[[Any], None]) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self.kind = message_class(kind)
        self._subscription: Any = None
        self.reliable, self._latched = True, False
        self.publishers = 0

    def follow(self, wanted: bool = True) -> None:
        offers = [
            info.qos_profile
            for info in self._node.get_publishers_info_by_topic(
                self._node.resolve_topic_name(self._topic)
            )
        ]
        self.publishers = len(offers)
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = self._topic == "/tf_static"
        if offers and self._topic in ("camera_info", "/tf_static"):
            latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if not wanted or (reliable, latched) != (self.reliable, self._latched):
            self.close()
        self.reliable, self._latched = reliable, latched
        if wanted and self.kind and not self._subscription:
            qos = QoSProfile(
                depth=_DEPTHS.get(self._topic, 3),
                reliability=ReliabilityPolicy.RELIABLE
                if reliable
                else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL
                if latched
                else DurabilityPolicy.VOLATILE,
            )
            self._subscription = self._node.create_subscription(
                self.kind, self._topic, self._callback, qos
            )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


class Inputs:
    def __init__(
        self, node: Any, on_frame: Callable[[Any], None], on_other: Callable[[str, Any], None]
    ) -> None:
        self._on_frame = on_frame
        self._all = {
            **{
                topic: Matched(node, topic, kind, partial(self._frame, topic))
                for topic, kind in _IMAGE_TOPICS.items()
            },
            **{
                topic: Matched(node, topic, kind, partial(on_other, topic))
                for topic, kind in INPUTS.items()
            },
        }
        self._recent: deque[tuple[float, str]] = deque(maxlen=60)  # stamps, and their topics
        self._last_arrival = dict.fromkeys(_IMAGE_TOPICS, -1e9)
        self._twice = False  # the camera sends each frame both raw and compressed
        self._began = time.monotonic()

    def _frame(self, topic: str, message: Any) -> None:
        self._last_arrival[topic] = time.monotonic()
        stamp = seconds_of(message.header)
        if any(stamp == earlier and topic != source for earlier, source in self._recent) and (
            self._last_arrival[topic] - min(self._last_arrival.values()) < 1
        ):
            self._twice = True
            return
        self._recent.append((stamp, topic))
        self._on_frame(message)

    def follow(self, processor: Processor) -> None:
        self._twice &= time.monotonic() - self._last_arrival["image"] < 1
        # Each of these would cost the camera or this process time, for nothing.
        unwanted = {"image/compressed": self._twice, "/tf": not processor.needs_tf}
        for topic, matched in self._all.items():
            matched.follow(not unwanted.get(topic))

    def warnings(self, processor: Processor) -> list[str]:
        found = []
        dvl = self._all["dvl"]
        if not dvl.kind and (dvl.publishers or processor.settings.scale.source == "dvl"):
            found.append("the DVL cannot be read: install marine_acoustic_msgs")
        if not self._all["/tf"].kind and processor.needs_tf and not processor.scale:
            found.append(
                "tf cannot be read: install tf2_msgs (tf2), or place the sensor by parameter"
            )
        lossy = any(
            self._all[topic].publishers and not self._all[topic].reliable for topic in _IMAGE_TOPICS
        )
        gaps = sorted(b - a for (a, _), (b, _) in pairwise(self._recent) if b > a)
        if lossy and not self._recent and time.monotonic() - self._began > 3:
            found.append(
                f"a best-effort camera is there but nothing arrives: {transport.fix_for_losses()}"
            )
        elif lossy and len(gaps) > 8 and sum(gap > 1.7 * gaps[1] for gap in gaps) > len(gaps) / 6:
            found.append(f"frames are lost on the way here: {transport.fix_for_losses()}")
        return found

    def close(self) -> None:
        for matched in self._all.values():
            matched.close()
