"""The node's parameters, which offline replay takes too."""

import difflib
import math
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.files import read_yaml
from aquamds_ros.depth.validity import LEAST_CONFIDENCE
from aquamds_ros.inference.backends import BACKENDS, PRECISIONS

SOURCES = ("auto", "range", "dvl", "odometry", "points", "altitude", "none")
Numbers = tuple[float, ...]


def _setting(
    default: Any, purpose: str, low: float = -math.inf, high: float = math.inf, **more: Any
) -> Any:
    """`choices` limits the value further. `fixed` means that it is read once, when configuring."""
    return field(default=default, metadata={"about": purpose, "low": low, "high": high, **more})


def _mount(axis: str) -> Any:
    return _setting((0.0, 0.0, 0.0), f"{axis}, in the optical frame; all zeros means use tf")


_POSITION = "Metres from the camera, in the optical frame; used with direction"


@dataclass(frozen=True)
class CameraSettings:
    stream: str = _setting(
        "",
        "Video to read in place of the image topic: udp://ADDRESS:PORT or rtsp://HOST/PATH",
        fixed=True,
    )
    frame_id: str = _setting("camera_optical", "The optical frame of a stream", fixed=True)
    calibration_file: str = _setting(
        "", "A calibration file (ROS, OpenCV or Kalibr), used in place of camera_info", fixed=True
    )
    mask_file: str = _setting(
        "", "An image of the frame's shape, black where it is not the scene", fixed=True
    )
    field_of_view: float = _setting(
        0.0,
        "Degrees across the longer side, under water, for when "
        "there is no calibration; 0 means unknown",
        0,
        160,
    )
    rectified: bool = _setting(False, "The image is rectified, so P describes it and not K and D")
    bit_depth: int = _setting(
        0,
        "Bits in use in a 16-bit encoding; 0 means the least of 10, 12 and 16 that has fitted",
        0,
        16,
        fixed=True,
    )


@dataclass(frozen=True)
class EnhanceSettings:
    strength: float = _setting(1.0, "How much of the colour correction is applied", 0, 1)
    remove_snow: bool = _setting(True, "Remove marine snow")


@dataclass(frozen=True)
class MotionSettings:
    enabled: bool = _setting(True, "Measure depth from the camera's motion, given a calibration")


@dataclass(frozen=True)
class ScaleSettings:
    source: str = _setting(
        "auto", "Where the metric scale comes from; auto takes whatever arrives", choices=SOURCES
    )
    timeout: float = _setting(
        1.0,
        "Seconds with no usable measurement after which metric output stops, "
        "while the camera is not tracked",
        0.05,
        60,
    )
    flat_seabed: bool = _setting(
        False,
        "Take the seabed as flat, so that an altimeter that the camera cannot see "
        "gives a scale at once",
    )
    altitude: float = _setting(
        0.0, "Metres above the seabed to assume when no sensor has spoken; 0 means none", 0, 100
    )
    camera_tilt: float = _setting(
        0.0, "Degrees that the camera looks below the horizontal, for the assumed altitude", -45, 90
    )


@dataclass(frozen=True)
class RangeSettings:
    direction: Numbers = _mount("The beam's direction")
    position: Numbers = _setting((0.0, 0.0, 0.0), _POSITION)
    lag: float = _setting(
        0.0, "Seconds by which readings are older than their stamps or arrival", 0, 1.5
    )


@dataclass(frozen=True)
class DvlSettings:
    direction: Numbers = _mount("The DVL's z axis")
    position: Numbers = _setting((0.0, 0.0, 0.0), _POSITION)
    beam_angle: float = _setting(22.5, "Degrees between each beam and the z axis", 0, 60)
    beam_azimuths: Numbers = _setting(
        (135.0, 225.0, 315.0, 45.0),
        "Degrees from the DVL's x axis towards its y axis, in the message's order",
    )
    needs_lock: bool = _setting(True, "Use a message only while it shows bottom lock")


@dataclass(frozen=True)
class OdometrySettings:
    direction: Numbers = _mount("The x axis of the vehicle's odometry's child frame")
    position: Numbers = _setting((0.0, 0.0, 0.0), _POSITION)


@dataclass(frozen=True)
class OutputSettings:
    min_confidence: float = _setting(
        LEAST_CONFIDENCE, "Metric depth with less confidence is NaN", 0, 1
    )
    cloud_stride: int = _setting(
        1, "The cloud takes every nth row and column of the depth map", 1, 32
    )
    encoding: str = _setting("rgb8", "Of the enhanced image", choices=("rgb8", "bgr8"))
    preview_size: int = _setting(640, "Pixels along the preview's longer side", 64, 3840)
    preview_quality: int = _setting(75, "The preview's JPEG quality", 1, 100)
    compressed_size: int = _setting(
        640, "The most pixels along the compressed enhanced image's longer side", 64, 7680
    )
    compressed_quality: int = _setting(60, "Its JPEG quality", 1, 100)
    compressed_rate: float = _setting(10.0, "Its most frames a second; 0 means all", 0, 240)
    rgbd_size: int = _setting(640, "The most pixels along the RGB-D images' longer side", 64, 3840)
    odometry_frame: str = _setting("aquamds_odom", "The fixed frame of ~/odometry")
    tf_frame: str = _setting(
        "",
        "Publish tf from odometry_frame to this frame, such as base_link; empty means no tf",
        fixed=True,
    )


@dataclass(frozen=True)
class ScanSettings:
    frame: str = _setting("base_link", "The scan's frame, with x ahead and z up")
    level_frame: str = _setting(
        "", "A frame whose z is up however the vehicle leans, such as odom; empty means frame"
    )
    min_height: float = _setting(-0.4, "Metres from the frame up to the band's bottom", -50, 50)
    max_height: float = _setting(0.4, "Metres from the frame up to the band's top", -50, 50)
    range_max: float = _setting(4.0, "Metres to which the scan reaches", 0.2, 100)


@dataclass(frozen=True)
class Settings:
    model: str = _setting(
        "", "An ONNX model from `aquamds export`; empty means the shipped one", fixed=True
    )
    backend: str = _setting(
        "auto", "One asked for by name never falls back", choices=BACKENDS, fixed=True
    )
    precision: str = _setting("fp16", "Of a TensorRT engine", choices=PRECISIONS, fixed=True)
    threads: int = _setting(
        1, "CPU threads for the model; 0 means one for each core, up to four", 0, 256, fixed=True
    )
    autostart: bool = _setting(
        True, "Configure and activate without a lifecycle manager", fixed=True
    )
    camera: CameraSettings = CameraSettings()
    enhance: EnhanceSettings = EnhanceSettings()
    motion: MotionSettings = MotionSettings()
    scale: ScaleSettings = ScaleSettings()
    range: RangeSettings = RangeSettings()
    dvl: DvlSettings = DvlSettings()
    odometry: OdometrySettings = OdometrySettings()
    output: OutputSettings = OutputSettings()
    scan: ScanSettings = ScanSettings()


def _declared(group: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    for member in fields(group):
        if is_dataclass(member.default):
            yield from _declared(member.default, f"{member.name}.")
        else:
            yield prefix + member.name, member


PARAMETERS = dict(_declared(Settings))


def constraints(name: str) -> str:
    """What a parameter may be, in words."""
    default, notes = PARAMETERS[name].default, PARAMETERS[name].metadata
    if "choices" in notes:
        return f"one of {', '.join(notes['choices'])}"
    if isinstance(default, tuple):
        return f"a list of {len(default)} numbers"
    kind = {bool: "true or false", str: "text", int: "a whole number", float: "a number"}[
        type(default)
    ]
    return f"{kind} from {notes['low']:g} to {notes['high']:g}" if "number" in kind else kind


def checked(name: str, value: Any) -> Any:
    """The value in the parameter's own type: `2` serves for `2.0`, and `2.0` for `2`."""
    if name not in PARAMETERS:
        near = difflib.get_close_matches(name, PARAMETERS, 1)
        raise InputError(
            f"unknown parameter {name}" + (f"; did you mean {near[0]}?" if near else "")
        )
    default, notes = PARAMETERS[name].default, PARAMETERS[name].metadata

    def is_number(item: Any) -> bool:
        return (
            type(item) in (int, float)
            and math.isfinite(item)
            and notes["low"] <= item <= notes["high"]
        )

    if isinstance(default, tuple):
        if hasattr(value, "__len__") and len(value) == len(default) and all(map(is_number, value)):
            return tuple(map(float, value))
    elif isinstance(default, bool | str):
        if type(value) is type(default) and value in notes.get("choices", [value]):
            return value
    elif is_number(value) and (isinstance(default, float) or value == int(value)):
        return float(value) if isinstance(default, float) else int(value)
    raise InputError(f"parameter {name} must be {constraints(name)}, not {value!r}")


def read_parameters(path: Path) -> dict[str, Any]:
    """Dotted names and values from a ROS parameter file: those for `/**`, then this node's own."""

    def flattened(group: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for key, value in group.items():
            if isinstance(value, dict):
                yield from flattened(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    nodes: dict[str, dict[str, Any]] = {}
    for dotted, value in flattened(read_yaml(path)):
        node, marker, name = dotted.partition(".ros__parameters.")
        if marker:
            nodes.setdefault(node.replace(".", "/"), {})[name] = value
    ours = [node for node in nodes if node.rpartition("/")[2] == "aquamds"]
    everyone = [node for node in nodes if node.endswith("*")]
    if len(ours) > 1:
        raise InputError(f"{path} has parameters for several nodes: {', '.join(ours)}")
    if not ours + everyone:
        raise InputError(f"{path} has no ros__parameters for aquamds or /**")
    values = {}
    for node in everyone + ours:
        for name, value in nodes[node].items():
            # Under a wildcard, a name that is nothing like ours is another node's.
            if name != "use_sim_time" and (
                node in ours or difflib.get_close_matches(name, PARAMETERS, cutoff=0.8)
            ):
                with about(path):
                    values[name] = checked(name, value)
    return values


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """`values` has dotted names."""
    for name, value in values.items():
        group, _, member = name.rpartition(".")
        change = {member: checked(name, value)}
        settings = replace(
            settings, **({group: replace(getattr(settings, group), **change)} if group else change)
        )
    if settings.scale.source == "altitude" and not settings.scale.altitude:
        raise InputError("scale.source is altitude, so scale.altitude must be above 0")
    if settings.scan.min_height >= settings.scan.max_height:
        raise InputError("scan.min_height must be below scan.max_height")
    return settings
