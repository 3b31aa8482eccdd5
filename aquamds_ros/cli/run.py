"""Process photos, videos, bags, folders of them, or a stream.

A bag gives a bag with the node's topics; anything else gives files. A run that was stopped goes on
when the same command is given again. The exit status is 3 if some of the input had to be skipped.
"""

import argparse
import logging
import math
from pathlib import Path

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import INCOMPLETE, InputError
from aquamds_ros.inference.backends import BACKENDS
from aquamds_ros.io.sources import Selection
from aquamds_ros.replay.bag_topics import OPTIONS
from aquamds_ros.replay.destination import FILE_GROUPS, QUALITIES, Request
from aquamds_ros.replay.job import Job, Options
from aquamds_ros.replay.summary import Summary
from aquamds_ros.ros.topics import GROUPS
from aquamds_ros.settings import Settings, read_parameters, with_values

log = logging.getLogger(__name__)
_ON_REQUEST = {"scan", "compressed"}  # one needs the vehicle's tf, and the other is a second copy
_SHORTHANDS = {
    "model": "model",
    "backend": "backend",
    "threads": "threads",
    "calibration": "camera.calibration_file",
    "mask": "camera.mask_file",
}


def _groups(text: str) -> frozenset[str]:
    groups = frozenset(word.strip() for word in text.split(","))
    if not groups <= set(GROUPS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(GROUPS)}")
    return groups


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    seconds = arguments.bounded(float, 0)
    parser.add_argument("--start", type=seconds, default=0.0, help="seconds from the beginning")
    parser.add_argument("--end", type=seconds, default=math.inf, help="seconds from the beginning")
    parser.add_argument(
        "--stride", type=arguments.bounded(int, 1), default=1, help="take every nth frame"
    )


def selection_of(args: argparse.Namespace) -> Selection:
    return Selection(args.start, args.end, args.stride)


def add_topic_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "a bag's topics, where their types do not settle it; or `none`"
    )
    for name, option in OPTIONS.items():
        group.add_argument(option, dest=name, metavar="TOPIC")


def topics_of(args: argparse.Namespace) -> dict[str, str | None]:
    return {name: getattr(args, name) for name in OPTIONS}


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    node = parser.add_argument_group("the node's parameters")
    node.add_argument("--params-file", type=Path, help="the node's YAML")
    node.add_argument(
        "-p", "--param", type=arguments.setting, action="append", default=[], metavar="NAME:=VALUE"
    )
    node.add_argument(
        "--calibration",
        metavar="CAMERA.yaml",
        help="from ROS, OpenCV or Kalibr; FILE:cam1 picks a camera",
    )
    node.add_argument("--mask", metavar="MASK.png", help="black where the image is not the scene")
    node.add_argument("--model", metavar="MODEL.onnx")
    node.add_argument("--backend", choices=BACKENDS)
    node.add_argument("--threads", type=int)


def settings_of(args: argparse.Namespace) -> Settings:
    values = read_parameters(args.params_file) if args.params_file else {}
    values |= {name: value for name, value in args.param if name != "use_sim_time"}
    values |= {
        name: getattr(args, option)
        for option, name in _SHORTHANDS.items()
        if getattr(args, option) is not None
    }
    return with_values(Settings(), values)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files and folders, or one udp:// or rtsp:// URL"
    )
    arguments.add_output(parser)
    parser.add_argument(
        "--resume", action="store_true", help="also after a finished run: do what is new or failed"
    )
    parser.add_argument(
        "--outputs",
        type=_groups,
        help=f"some of {', '.join(GROUPS)} (default: all but {' and '.join(sorted(_ON_REQUEST))})",
    )
    parser.add_argument(
        "--format",
        choices=("mcap", "sqlite3", "video", "pictures"),
        help="(default: like the input; mcap for a ROS 1 bag)",
    )
    parser.add_argument(
        "--jpeg", action="store_true", help="write enhanced images as JPEG, not PNG"
    )
    parser.add_argument(
        "--quality", choices=QUALITIES, default="normal", help="of video and JPEG (default: normal)"
    )
    add_selection_arguments(parser)
    add_settings_arguments(parser)
    add_topic_arguments(parser)


def _inputs(words: list[str]) -> list[Path] | str:
    urls = [word for word in words if "://" in word and not Path(word).exists()]
    if urls and len(words) > 1:
        raise InputError("a stream must be the only input")
    return urls[0] if urls else list(map(Path, words))


def run(args: argparse.Namespace) -> int:
    groups = args.outputs or frozenset(GROUPS) - _ON_REQUEST
    request = Request(groups, args.format, args.jpeg, QUALITIES[args.quality])
    options = Options(settings_of(args), request, selection_of(args), topics_of(args))
    job = Job(_inputs(args.inputs), args.output, options, args.overwrite, args.resume)
    if args.outputs and not job.writes_a_bag and (topics_only := args.outputs - FILE_GROUPS):
        raise InputError(f"{' and '.join(sorted(topics_only))} can only go into a bag")
    line = job.run()
    lacks_depth = _warn(job.summary)
    print(line)
    incomplete = job.summary.total("skipped") or job.summary.losses
    return INCOMPLETE if incomplete or (lacks_depth and args.outputs) else 0


def _warn(summary: Summary) -> bool:
    """Returns whether an input gave no metric depth at all, though that was among the outputs."""
    for loss in summary.losses:
        log.warning("%s", loss)
    lacking = [one for one in summary.reports if one.no_depth_reason and not one.with_depth]
    for reason in dict.fromkeys(report.no_depth_reason for report in lacking):
        log.warning("no metric depth: %s", reason)
    return bool(lacking)
