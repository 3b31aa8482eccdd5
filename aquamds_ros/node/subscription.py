"""A subscription that follows its publishers."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from aquamds_ros.node.runtime import message_class

_IMAGE = "sensor_msgs/msg/Image"
_QUEUES = {_IMAGE: 3, "sensor_msgs/msg/PointCloud2": 3, "tf2_msgs/msg/TFMessage": 100}
_QUEUE = 20  # for small messages, and for video, which cannot spare any


class Matched:
    """It has the publishers' type, out of `kinds`, and the strictest QoS that all of them offer.

    Best effort loses large frames that reliable would deliver, and reliable does not hear a
    best-effort publisher at all.
    """

    def __init__(
        self, node: Any, topic: str, kinds: Sequence[str], callback: Callable[[Any], None]
    ) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self.name = node.resolve_topic_name(topic)
        self.kinds, self.kind = kinds, kinds[0]
        self._subscription: Any = None
        self.reliable, self._latched = True, False
        self.publishers = 0
        self._heard = -math.inf

    @property
    def silence(self) -> float:
        """Seconds since the last message."""
        return time.monotonic() - self._heard

    @property
    def missing_package(self) -> str | None:
        return None if message_class(self.kind) else self.kind.partition("/")[0]

    def follow(self, wanted: bool = True) -> None:
        found = self._node.get_publishers_info_by_topic(self.name)
        kind = next((one.topic_type for one in found if one.topic_type in self.kinds), self.kind)
        offers = [one.qos_profile for one in found if one.topic_type == kind]
        self.publishers = len(offers)
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = self._topic == "/tf_static"
        if offers and self._topic in ("camera_info", "/tf_static"):
            latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if not wanted or (kind, reliable, latched) != (self.kind, self.reliable, self._latched):
            self.close()
        self.kind, self.reliable, self._latched = kind, reliable, latched
        if wanted and not self._subscription and not self.missing_package:
            qos = QoSProfile(
                depth=_QUEUES.get(kind, _QUEUE),
                reliability=ReliabilityPolicy.RELIABLE
                if reliable
                else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL
                if latched
                else DurabilityPolicy.VOLATILE,
            )
            self._subscription = self._node.create_subscription(
                message_class(kind), self._topic, self._hear, qos
            )

    def _hear(self, message: Any) -> None:
        self._heard = time.monotonic()
        self._callback(message)

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
