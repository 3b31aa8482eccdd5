"""Map a dive: a trajectory, a coloured mesh, an orthomosaic and an elevation raster.

The input is a video, a folder of photos or a bag. A run that was stopped goes on when it is started
again. The exit status is 3 if some of the input could not be read or placed.
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path

from aquamds_ros.cli import arguments
from aquamds_ros.cli import run as replay
from aquamds_ros.core.errors import INCOMPLETE, InputError, about
from aquamds_ros.core.files import refuse_existing
from aquamds_ros.io.manifest import Manifest, fingerprint

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT")
    arguments.add_output(parser)
    group = parser.add_argument_group("metres, where a bag's sensors do not give them")
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--log", type=Path, metavar="FILE.csv", help="with the columns altitude, and image or time"
    )
    either.add_argument(
        "--length",
        nargs=6,
        metavar=("FRAME", "X1", "Y1", "X2", "Y2", "METRES"),
        help="a known length between two pixels of a photo, by name, or of a frame, by seconds",
    )
    group.add_argument(
        "--log-start", metavar="TIME", help="the log's time at the start of the footage"
    )
    replay.add_selection_arguments(parser)
    replay.add_settings_arguments(parser)
    replay.add_topic_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from aquamds_ros.mapping.footage import Footage
    from aquamds_ros.mapping.log import parse_time, read_log
    from aquamds_ros.mapping.references import KnownLength, LoggedAltitudes
    from aquamds_ros.mapping.survey import make_maps

    settings, topics = replay.settings_of(args), replay.topics_of(args)
    refuse_existing(args.output, True, args.input)
    footage = Footage(args.input, topics, replay.selection_of(args), settings)
    if footage.is_bag and args.output.resolve().is_relative_to(args.input.resolve()):
        raise InputError(f"{args.output} is inside the bag; choose another output")
    reference: KnownLength | LoggedAltitudes | None = None
    if args.length:
        try:
            x1, y1, x2, y2, metres = map(float, args.length[1:])
        except ValueError as error:
            raise InputError(f"--length takes FRAME and five numbers: {error}") from error
        reference = KnownLength(args.length[0], (x1, y1, x2, y2), metres)
        reference.check(footage)
    if args.log:
        with about("--log-start"):
            start = parse_time(args.log_start) if args.log_start else None
        reference = LoggedAltitudes(read_log(args.log), footage, start)
    elif args.log_start:
        raise InputError("--log-start needs --log")
    # The log is not part of the job: it is first used after everything that takes long.
    job = {
        "command": "map",
        "input": [fingerprint(path) for path in footage.files],
        "options": [footage.selection, topics, asdict(settings) | {"threads": 0}],
        "camera": asdict(footage.camera),
        "frame": args.length and args.length[0],
    }
    reports, losses = make_maps(footage, reference, Manifest(args.output, job, args.overwrite))
    for loss in losses:
        log.warning("%s", loss)
    for report in reports:
        print(args.output / report.folder / "summary.jpg", *report.lines(), sep="\n  ")
    return INCOMPLETE if losses else 0
