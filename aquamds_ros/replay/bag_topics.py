"""Which of a bag's topics are the node's inputs."""

import logging
import re
from collections.abc import Callable, Mapping

from aquamds_ros.core.errors import InputError
from aquamds_ros.ros.processor import INPUTS

log = logging.getLogger(__name__)
OPTIONS = {
    "image": "--image-topic",
    "camera_info": "--camera-info-topic",
    "range": "--range-topic",
    "dvl": "--dvl-topic",
    "odometry": "--odometry-topic",
    "sparse_points": "--points-topic",
}
_NOT_MEASURED = re.compile(r"(^|[/_])(ground_?)?truth($|[/_])|/aquamds/")
_NOT_A_CAMERA = re.compile(r"(^|[/_])(depth|disparity|normals)($|[/_])|compressedDepth")
_TRANSPORT = re.compile(r"/(compressed|foxglove|ffmpeg)$")
# Words in a topic's name that do not say which camera it is.
_COMMON = {"camera", "cam", "info", "image", "img", "video", "raw", "rect", "color", "mono"} | {
    *("compressed", "foxglove", "ffmpeg", "h264", "h265", "throttled", "stream")
}


def choose_topics(
    kinds: Mapping[str, str],
    given: Mapping[str, str | None],
    frame_of: Callable[[str], str] = lambda _: "",
) -> dict[str, str]:
    """The node's name for each topic that it uses. `kinds` are the topics' types."""
    from aquamds_ros.ros.camera_input import CAMERA_TYPES  # imports PyAV

    def of_type(name: str) -> list[str]:
        types = CAMERA_TYPES if name == "image" else (INPUTS[name],)
        return [topic for topic in kinds if kinds[topic] in types]

    def choose(name: str, likely: Callable[[list[str]], list[str]]) -> str | None:
        fitting = of_type(name)
        if asked := given.get(name):
            found = [topic for topic in fitting if topic.lstrip("/") == asked.lstrip("/")]
            if not found and asked != "none":
                raise InputError(
                    f"{OPTIONS[name]} {asked} is not among the bag's fitting "
                    f"topics: {', '.join(fitting) or 'none'}"
                )
        elif len(found := likely(fitting)) > 1:
            raise InputError(
                f"the bag has several {name} topics; pick one with "
                f"{OPTIONS[name]}: {', '.join(found)}"
            )
        return found[0] if found else None

    image = choose("image", _cameras)
    if image is None:
        listed = ", ".join(f"{topic} ({kind})" for topic, kind in kinds.items())
        raise InputError(f"the bag has no camera topic; it has {listed}")
    chosen = {
        "camera_info": choose(
            "camera_info", lambda infos: _calibrations(infos, image, of_type("image"), frame_of)
        ),
        "range": choose("range", list),
        "dvl": choose("dvl", list),
        "odometry": choose("odometry", _odometry),
        # Any cloud could be a sonar's, or a map with no scale, so its type alone is not enough.
        "sparse_points": choose(
            "sparse_points", lambda clouds: [t for t in clouds if t.endswith("sparse_points")]
        ),
    }
    transforms = {t: "/tf_static" if t.endswith("_static") else "/tf" for t in of_type("/tf")}
    return {image: "image"} | {topic: name for name, topic in chosen.items() if topic} | transforms


def _cameras(images: list[str]) -> list[str]:
    """One topic for each camera: the uncompressed one, if there are both."""
    cameras = [t for t in images if not (_NOT_A_CAMERA.search(t) or _NOT_MEASURED.search(t))]
    cameras = cameras or images
    return [t for t in cameras if _TRANSPORT.sub("", t) not in set(cameras) - {t}]


def _calibrations(
    infos: list[str], image: str, images: list[str], frame_of: Callable[[str], str]
) -> list[str]:
    """Those that name and frame show to be this camera's. Another's would give false depth."""

    def words(topic: str) -> set[str]:
        return set(re.findall("[a-z]+[0-9]*|[0-9]+", topic.lower())) - _COMMON

    def namespace(topic: str) -> str:
        return _TRANSPORT.sub("", topic).rpartition("/")[0]

    def fits(info: str) -> bool:
        beside = info == f"{namespace(image)}/camera_info"  # image_transport's convention
        others = [other for other in images if words(other) != words(image)]
        if beside and not others:
            return True
        if not beside and any(info == f"{namespace(other)}/camera_info" for other in others):
            return False
        ours, its = frame_of(image), frame_of(info)
        if words(info) <= words(image):
            foreign = bool(ours and its) and ours != its
            return not foreign or (beside and its not in map(frame_of, others))
        # A stereo pair shares one frame, so that alone is not enough where both names are specific.
        return bool(ours) and ours == its and words(image) <= words(info)

    def closeness(info: str) -> tuple[bool, int]:
        return namespace(info) == namespace(image), -len(words(info) ^ words(image))

    fitting = list(filter(fits, infos))
    if infos and not fitting:
        log.warning(
            "%s: not taken for the calibration of %s, by name or by frame; %s overrides that",
            *(", ".join(infos), image, OPTIONS["camera_info"]),
        )
    return [info for info in fitting if closeness(info) == max(map(closeness, fitting))]


def _odometry(topics: list[str]) -> list[str]:
    """A vehicle often records several. They are optional, so a choice is asked for, not forced."""
    topics = [topic for topic in topics if not _NOT_MEASURED.search(topic)]
    topics = [topic for topic in topics if topic.endswith("filtered")] or topics
    if len(topics) > 1:
        log.warning("no odometry is used; pick one with --odometry-topic: %s", ", ".join(topics))
        return []
    return topics
