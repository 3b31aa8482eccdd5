"""Run teachers over a folder, a video or a bag.

OUT gets each frame, with every teacher's depth and normals. Run the same command again to resume,
or with another teacher to add its labels.
"""

import argparse
import logging
from pathlib import Path

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import INCOMPLETE, InputError
from aquamds_ros.io.sources import Source
from aquamds_ros.replay.bag_topics import OPTIONS
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis.dataset import claim
from aquamds_training.footage_record import check_footage
from aquamds_training.teachers import registry

log = logging.getLogger(__name__)


def add_footage_arguments(parser: argparse.ArgumentParser, teachers: str) -> None:
    parser.add_argument("footage", type=Path, metavar="FOOTAGE", help="a folder, a video or a bag")
    parser.add_argument("--image-topic", metavar="TOPIC", help="for a bag with several cameras")
    parser.add_argument(
        "--teacher",
        action="append",
        help=f"{registry.HELP}; repeat for several (default: {teachers})",
    )


def open_footage(args: argparse.Namespace, calibrated: bool = False) -> Source:
    """A bag's sensors are left out, and so is its camera_info unless `calibrated`."""
    topics = dict.fromkeys(OPTIONS, "none") | {"image": args.image_topic}
    return open_source(args.footage, topics | ({"camera_info": None} if calibrated else {}))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_footage_arguments(parser, "zoedepth")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    parser.add_argument(
        "--stride", type=arguments.bounded(int, 1), default=1, help="take every nth frame"
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_training.labelling import Footage, label, open_teachers

    if args.output.resolve().is_relative_to(args.footage.resolve()):
        raise InputError(f"{args.output} is inside the footage; choose another output")
    footage = Footage(open_footage(args), args.stride)
    teachers = open_teachers(args.teacher or ["zoedepth"])
    claim(args.output, {"footage": str(args.footage.resolve()), "topic": args.image_topic})
    check_footage(args.footage, args.output, may_grow=True)
    images = label(footage, footage, teachers, args.output)
    log.info("%s has %d frames labelled by %s", args.output, len(images), ", ".join(teachers))
    return INCOMPLETE if footage.skipped else 0
