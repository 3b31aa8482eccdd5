"""Adapt the shipped model to your own footage.

It picks varied frames, labels them, fine-tunes, exports, and compares before and after on frames
that it kept aside. Its work goes to MODEL.adapt/; run the same command again to resume.
"""

import argparse
import logging
import time

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import refuse_existing
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis.dataset import claim
from aquamds_training.commands.label import add_footage_arguments, topics
from aquamds_training.footage_record import check_footage

log = logging.getLogger(__name__)
TEACHERS = ["zoedepth", "shipped"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_footage_arguments(parser, " and ".join(TEACHERS))
    arguments.add_output(parser, "MODEL.onnx")
    parser.add_argument(
        "--minutes",
        type=arguments.bounded(float, 0.01),
        default=15.0,
        help="(default: %(default)g)",
    )
    parser.add_argument(
        "--frames", type=arguments.bounded(int, 3, 5000), default=300, help="the most to label"
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_training.adaptation import adapt
    from aquamds_training.labelling import Footage, open_teachers

    refuse_existing(args.output, args.overwrite, args.footage)
    work, names = args.output.with_suffix(".adapt"), args.teacher or TEACHERS
    if work.resolve().is_relative_to(args.footage.resolve()):
        raise InputError(f"{args.output} is inside the footage; choose another output")
    footage = Footage(open_source(args.footage, topics(args)))
    teachers = open_teachers(names)
    claim(
        work, {"footage": str(args.footage.resolve()), "topic": args.image_topic, "teachers": names}
    )
    check_footage(args.footage, work, may_grow=False)
    # The clock starts here, since downloading a teacher can take any time.
    before, after = adapt(
        footage, teachers, work, args.output, time.monotonic(), args.minutes, args.frames
    )
    print(
        f"AbsRel against the teachers, on frames kept aside: {before:.3f} before, {after:.3f} after"
    )
    if after >= before:
        log.warning("that is no better: keep the shipped model, or give more footage or minutes")
    print(f"wrote {args.output}; look at {work / 'before_and_after.jpg'}")
    return 0
