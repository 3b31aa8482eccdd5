"""Process an image, a folder, a video or a bag.

A bag gives a bag with the node's topics; anything else gives files. The exit status is 3 if some
of the input had to be skipped.
"""

import argparse
import logging
import math
from contextlib import closing, suppress
from pathlib import Path

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import INCOMPLETE, InputError
from aquamds_ros.core.files import refuse_existing
from aquamds_ros.inference.backends import BACKENDS
from aquamds_ros.io.sources import Selection, Source
from aquamds_ros.replay import sinks
from aquamds_ros.replay.bag_source import OPTIONS, BagSource
from aquamds_ros.replay.inputs import open_source
from aquamds_ros.replay.replay import Replay
from aquamds_ros.replay.summary import Summary
from aquamds_ros.ros import topics
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings, read_parameters, with_values

log = logging.getLogger(__name__)
_SHORTHANDS = {
    "model": "model",
    "backend": "backend",
    "threads": "threads",
    "calibration": "camera.calibration_file",
}


def _groups(text: str) -> list[str]:
    groups = list(dict.fromkeys(word.strip() for word in text.split(",")))
    if not set(groups) <= set(topics.GROUPS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(topics.GROUPS)}")
    return groups


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT")
    arguments.add_output(parser)
    parser.add_argument(
        "--format",
        choices=("mcap", "sqlite3", "video", "pictures"),
        help="(default: like the input; mcap for a ROS 1 bag)",
    )
    parser.add_argument(
        "--outputs",
        type=_groups,
        default=topics.GROUPS,
        help=f"some of {','.join(topics.GROUPS)}",
    )
    seconds = arguments.bounded(float, 0)
    parser.add_argument("--start", type=seconds, default=0.0, help="seconds from the beginning")
    parser.add_argument("--end", type=seconds, default=math.inf, help="seconds from the beginning")
    parser.add_argument(
        "--stride", type=arguments.bounded(int, 1), default=1, help="take every nth frame"
    )
    node = parser.add_argument_group("the node's parameters")
    node.add_argument("--params-file", type=Path, help="the node's YAML")
    node.add_argument(
        "-p", "--param", type=arguments.setting, action="append", default=[], metavar="NAME:=VALUE"
    )
    node.add_argument("--calibration", metavar="CAMERA.yaml", help="a ROS camera calibration")
    node.add_argument("--model", metavar="MODEL.onnx")
    node.add_argument("--backend", choices=BACKENDS)
    node.add_argument("--threads", type=int)
    bag = parser.add_argument_group("a bag's topics, where their types do not settle it; or `none`")
    for name, option in OPTIONS.items():
        bag.add_argument(option, dest=name, metavar="TOPIC")


def _settings(args: argparse.Namespace) -> Settings:
    values = read_parameters(args.params_file) if args.params_file else {}
    values |= {name: value for name, value in args.param if name != "use_sim_time"}
    values |= {
        name: getattr(args, option)
        for option, name in _SHORTHANDS.items()
        if getattr(args, option) is not None
    }
    return with_values(Settings(), values)


def _storage(source: Source, asked: str | None) -> str | None:
    """None if the results are files."""
    if asked in ("video", "pictures"):
        if asked == "video" and source.rate is None:
            raise InputError("images have no times to make a video from")
        return None
    if isinstance(source, BagSource):
        return asked or ("sqlite3" if source.bag.format == ".db3" else "mcap")
    if asked:
        raise InputError(f"--format {asked} needs a bag as input")
    return None


def run(args: argparse.Namespace) -> int:
    settings = _settings(args)
    refuse_existing(args.output, args.overwrite, args.input)
    source = open_source(
        args.input, {name: getattr(args, name) for name in OPTIONS}, settings.camera.bit_depth
    )
    storage = _storage(source, args.format)
    if (
        isinstance(source, BagSource)
        and args.input.is_dir()
        and args.output.resolve().is_relative_to(args.input.resolve())
    ):
        raise InputError(f"{args.output} is inside the bag; choose another output")
    with closing(Replay(source, Selection(args.start, args.end, args.stride))) as replay:
        return _play(replay, Processor(settings), source, storage, args)


def _play(
    replay: Replay,
    processor: Processor,
    source: Source,
    storage: str | None,
    args: argparse.Namespace,
) -> int:
    def open_sink() -> sinks.Topics | sinks.Files:
        sinks.clear(args.output)
        if storage:
            return sinks.Topics(args.output, args.outputs, storage)
        return sinks.Files(args.output, args.outputs, source.rate, args.format == "pictures")

    summary = Summary(processor.pipeline.backend.name)
    try:
        replay.run(processor, open_sink, summary, "enhanced" in args.outputs)
    except BaseException:
        with suppress(OSError):
            if summary.frames:
                log.warning("stopped early: %s", summary.write(args.output))
        raise
    for loss in summary.losses:
        log.warning("%s", loss)
    if not summary.with_scale and (processor.has_sensor or processor.settings.scale.altitude):
        log.warning("no metric scale: %s", processor.calibration_fault or processor.tracker.reason)
    print(summary.write(args.output))
    return INCOMPLETE if summary.skipped or summary.losses else 0
