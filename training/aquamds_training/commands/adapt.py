"""Adapt the shipped model to your own footage.

It labels varied frames with the teachers and, given a calibration, with depth measured by motion.
It then fine-tunes, exports, and compares before and after on frames that it kept aside.
Its work goes to MODEL.adapt/; run the same command again to resume.
"""

import argparse
from pathlib import Path

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import refuse_existing
from aquamds_ros.io.calibration import read_camera
from aquamds_synthesis.dataset import claim
from aquamds_training.commands.label import add_footage_arguments, open_footage
from aquamds_training.footage_record import check_footage

TEACHERS = ["zoedepth", "shipped"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_footage_arguments(parser, " and ".join(TEACHERS))
    parser.add_argument(
        "--calibration",
        type=Path,
        metavar="CAMERA.yaml",
        help="lets motion measure depth; `aquamds map` can find one (default: a bag's camera_info)",
    )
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
    calibration = read_camera(args.calibration) if args.calibration else None
    source = open_footage(args, calibrated=calibration is None)
    footage = Footage(source, calibration=calibration)
    teachers = open_teachers(names)
    claim(
        work, {"footage": str(args.footage.resolve()), "topic": args.image_topic, "teachers": names}
    )
    check_footage(args.footage, work, may_grow=False)
    total = source.count or sum(1 for _ in Footage(open_footage(args)))
    # The clock starts only now, since downloading a teacher can take any time.
    print(adapt(footage, total, teachers, work, args.output, args.minutes, args.frames))
    print(f"wrote {args.output}; look at {work / 'before_and_after.jpg'}")
    return 0
