"""A bag as a stream of the node's inputs."""

import logging
import re
from fractions import Fraction
from pathlib import Path, PurePosixPath

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.bags.reader import Bag
from aquamds_ros.io.sources import Events, Frame, Selection, SensorMessage, Source
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.processor import INPUTS
from aquamds_ros.ros.topics import COMPRESSED, IMAGE

log = logging.getLogger(__name__)
OPTIONS = {
    "image": "--image-topic",
    "camera_info": "--camera-info-topic",
    "range": "--range-topic",
    "dvl": "--dvl-topic",
    "sparse_points": "--points-topic",
}
_NOT_A_CAMERA = re.compile(
    r"(^|[/_])(depth|disparity|normals|truth)($|[/_])|compressedDepth|/aquamds/"
)


def choose_topics(kinds: dict[str, str], given: dict[str, str | None]) -> dict[str, str]:
    """The node's name for each of the bag's topics that it uses. `kinds` are the topics' types."""

    def choose(name: str, types: tuple[str, ...], likely: list[str]) -> str | None:
        fitting = [topic for topic in kinds if kinds[topic] in types]
        if asked := given.get(name):
            found = [topic for topic in fitting if topic.lstrip("/") == asked.lstrip("/")]
            if not found and asked != "none":
                raise InputError(
                    f"{OPTIONS[name]} {asked} is not among the bag's fitting "
                    f"topics: {', '.join(fitting) or 'none'}"
                )
            return found[0] if found else None
        if len(likely) > 1:
            raise InputError(
                f"the bag has several {name} topics; pick one with "
                f"{OPTIONS[name]}: {', '.join(likely)}"
            )
        return likely[0] if likely else None

    def of_type(name: str) -> list[str]:
        return [topic for topic in kinds if kinds[topic] == INPUTS[name]]

    images = [topic for topic in kinds if kinds[topic] in (IMAGE, COMPRESSED)]
    cameras = [t for t in images if not _NOT_A_CAMERA.search(t)] or images
    image = choose(
        "image",
        (IMAGE, COMPRESSED),
        [t for t in cameras if t.removesuffix("/compressed") not in set(cameras) - {t}],
    )
    if image is None:
        raise InputError(f"the bag has no camera topic; it has {', '.join(kinds)}")

    # The calibration nearest to the image by name, unless it is nearer to another camera.
    def shared(first: str, second: str) -> int:
        return len(set(PurePosixPath(first).parents) & set(PurePosixPath(second).parents))

    infos = [
        t
        for t in of_type("camera_info")
        if all(
            shared(t, other) <= shared(t, image)
            for other in images
            if other != f"{image}/compressed"
        )
    ]
    nearest = max((shared(topic, image) for topic in infos), default=0)
    likely = {
        "camera_info": [topic for topic in infos if shared(topic, image) == nearest],
        "range": of_type("range"),
        "dvl": of_type("dvl"),
        # Any cloud could be a sonar's, or a map with no scale, so its type alone is not enough.
        "sparse_points": [
            topic for topic in of_type("sparse_points") if topic.endswith("sparse_points")
        ],
    }
    chosen = {name: choose(name, (INPUTS[name],), topics) for name, topics in likely.items()}
    transforms = {
        topic: "/tf_static" if topic.endswith("_static") else "/tf" for topic in of_type("/tf")
    }
    return {image: "image"} | {topic: name for name, topic in chosen.items() if topic} | transforms


class BagSource(Source):
    rate = Fraction(30)  # only a hint to video players; each frame keeps its own time

    def __init__(self, path: Path, topics: dict[str, str | None], bit_depth: int) -> None:
        self.bag = Bag(path)
        # ROS 1's old tf/tfMessage has the same fields as its successor.
        kinds = {
            c.topic: c.kind.replace("tf/msg/tfMessage", INPUTS["/tf"]) for c in self.bag.counts
        }
        self._names = choose_topics(dict(sorted(kinds.items())), topics)
        log.info("reading %s", ", ".join(self._names))
        self.count = sum(
            n for channel, n in self.bag.counts.items() if self._names.get(channel.topic) == "image"
        )
        self._decode = Decoder(bit_depth)

    def events(self, selection: Selection) -> Events:
        index, taken = -1, 0
        for record in self.bag.records(self._names):
            name, time = self._names[record.channel.topic], (record.time - self.bag.start) * 1e-9
            if time > selection.end:
                return
            index += name == "image"
            if time < selection.start and name not in ("camera_info", "/tf_static"):
                continue
            taken += name == "image"
            try:
                if name != "image":
                    recorded = max(record.time, self.bag.start + round(selection.start * 1e9))
                    yield SensorMessage(name, self.bag.deserialise(record), recorded)
                elif (taken - 1) % selection.stride == 0:
                    message = self.bag.deserialise(record)
                    yield Frame(f"{index:06}", time, self._decode(message), message, record.time)
            except InputError as error:
                yield InputError(f"{record.channel.topic} at {time:.2f} s: {error}")

    def losses(self) -> list[str]:
        return list(self.bag.losses.values())
