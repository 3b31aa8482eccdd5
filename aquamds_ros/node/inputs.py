"""All of the node's inputs, and what is wrong with them."""

import math
import time
from functools import partial
from typing import Any

from aquamds_ros.node.camera import StreamCamera, TopicCamera
from aquamds_ros.node.subscription import Matched
from aquamds_ros.node.worker import Worker
from aquamds_ros.ros.diagnostics import SILENCE, InputReport
from aquamds_ros.ros.processor import INPUTS, Processor

_MOST_NAMED = 5  # topics, for one silent input


class Inputs:
    def __init__(self, node: Any, worker: Worker, processor: Processor) -> None:
        self._node, self._processor = node, processor
        settings = processor.settings.camera
        self._camera = (
            StreamCamera(worker, settings)
            if settings.stream
            else TopicCamera(node, worker, settings)
        )
        self._others = {
            topic: Matched(node, topic, [kind], partial(worker.offer_other, topic))
            for topic, kind in INPUTS.items()
        }
        self._silent: tuple[float, dict[str, str]] = -math.inf, {}

    def follow(self) -> None:
        self._camera.follow()
        for topic, matched in self._others.items():
            matched.follow(topic != "/tf" or self._processor.needs_tf)  # /tf is a busy topic

    def report(self) -> InputReport:
        warnings, dvl = self._camera.warnings(), self._others["dvl"]
        if dvl.missing_package and (
            dvl.publishers or self._processor.settings.scale.source == "dvl"
        ):
            warnings.append(f"the DVL cannot be read: install {dvl.missing_package}")
        latest = self._processor.latest
        unplaced = self._processor.sensors.needs_tf and not (latest and latest.scale)
        if self._others["/tf"].missing_package and (unplaced or self._processor.missing_tf):
            warnings.append(
                "tf cannot be read: install tf2_msgs (tf2), or place the sensor by parameter"
            )
        if time.monotonic() - self._silent[0] > 1:
            self._silent = time.monotonic(), self._alternatives()
        return InputReport(self._camera.name, warnings, self._silent[1])

    def _alternatives(self) -> dict[str, str]:
        """For each silent input, the topics of its type that something does publish."""
        cameras = self._camera.subscriptions
        silent = {
            topic: matched
            for topic, matched in self._others.items()
            # A calibration need come only once.
            if not topic.startswith("/tf")
            and (
                math.isinf(matched.silence) if topic == "camera_info" else matched.silence > SILENCE
            )
        }
        if cameras and all(matched.silence > SILENCE for matched in cameras.values()):
            silent["image"] = cameras["image"]
        used = {matched.name for matched in (*cameras.values(), *self._others.values())}
        own = f"{self._node.get_fully_qualified_name()}/"
        graph = sorted(self._node.get_topic_names_and_types())
        found = {}
        for topic, matched in silent.items():
            names = [
                name
                for name, kinds in graph
                if any(kind in matched.kinds for kind in kinds)
                and name not in used
                and not name.startswith(own)
                and self._node.count_publishers(name)
            ]
            if names:
                more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
                found[topic] = ", ".join(names[:_MOST_NAMED]) + more
        return found

    def close(self) -> None:
        self._camera.close()
        for matched in self._others.values():
            matched.close()
