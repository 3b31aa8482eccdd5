"""Render dives with exact depth, normals and open water.

OUT gets unrelated views of many scenes, or with --bag one dive as a ROS 2 bag. Run the same
command again to resume an interrupted data set.
"""

import argparse
from functools import partial

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import InputError
from aquamds_ros.replay.interruption import interruption
from aquamds_synthesis import dataset

VIEWS_PER_SCENE = 5
STILLS_ONLY = ("tank", "harbour", "mud")  # terrains


def add_arguments(parser: argparse.ArgumentParser) -> None:
    dataset.add_arguments(parser)
    parser.add_argument("--frames", type=arguments.bounded(int, 1, 999_999), default=100)
    parser.add_argument("--size", type=arguments.size, default=(320, 240), metavar="WxH")
    parser.add_argument(
        "--look",
        choices=("forward", "oblique", "down"),
        help="where the camera points (default: a mix; in a bag, forward and 20 degrees down)",
    )
    parser.add_argument(
        "--roll", type=arguments.bounded(float, 0, 180), help="the stills' largest roll, in degrees"
    )
    parser.add_argument(
        "--water",
        choices=("any", "clear", "turbid", "lamps", "mono"),
        help="(default: any; in a bag, clear)",
    )
    parser.add_argument(
        "--terrain",
        choices=("plain", "reef", "canyon", "wall", *STILLS_ONLY),
        help="(default: a mix; in a bag, plain, and only the first four)",
    )
    parser.add_argument("--bag", action="store_true", help="write one dive as a bag")
    parser.add_argument("--dvl", action="store_true", help="add a DVL to the bag")
    parser.add_argument("--odometry", action="store_true", help="add the vehicle's odometry")
    parser.add_argument(
        "--route",
        choices=("loop", "manoeuvres", "survey", "wall", "net"),
        help="a steady loop (the default), one with hovers and turns, overlapping legs, or an "
        "approach to a smooth wall or a net",
    )
    parser.add_argument(
        "--hazard",
        action="append",
        default=[],
        choices=("snow", "fish", "caustics", "overlay", "tilt"),
        help="add dense drifting snow, swimming fish, swaying caustics, text and a gripper, or a "
        "tilting camera; may be repeated",
    )
    parser.add_argument(
        "--compact", action="store_true", help="a bag of JPEG frames, with no truth"
    )
    parser.add_argument(
        "--rate",
        type=arguments.bounded(float, 1, 120),
        default=10.0,
        help="the bag's frames a second",
    )


def run(args: argparse.Namespace) -> int:
    with interruption(_unwind):
        return _write_dive(args) if args.bag else _write_stills(args)


def _unwind() -> None:
    """SIGTERM and SIGHUP act as Ctrl-C does, so that workers end and a bag is closed."""
    raise KeyboardInterrupt


def _write_dive(args: argparse.Namespace) -> int:
    if args.terrain in STILLS_ONLY:
        raise InputError(f"--terrain {args.terrain} is for stills, and cannot have --bag")
    from aquamds_synthesis.simulator.dive import Dive, write_bag

    scene = args.look or "forward", args.water or "clear", args.terrain or "plain"
    dive = Dive(args.seed, args.size, *scene, args.route or "loop", args.hazard)
    write_bag(args.output, dive, args.frames, args.rate, args.dvl, args.compact, args.odometry)
    return 0


def _write_stills(args: argparse.Namespace) -> int:
    if args.dvl or args.odometry or args.route or args.hazard or args.compact:
        raise InputError("--dvl, --odometry, --route, --hazard and --compact need --bag")
    from aquamds_synthesis.simulator.stills import write_scene

    settings = {key: getattr(args, key) for key in ("seed", "size", "look", "roll", "terrain")}
    settings["water"] = args.water or "any"
    jobs = []
    for number, first in enumerate(range(0, args.frames, VIEWS_PER_SCENE)):
        split = "test" if number % 10 == 1 else "train"
        last = min(first + VIEWS_PER_SCENE, args.frames)
        names = [f"{split}/{frame:06}" for frame in range(first, last)]
        stems = [args.output / name for name in names]
        jobs.append(dataset.Job(names, partial(write_scene, stems, number=number, **settings)))
    return dataset.write_dataset(args.output, settings, jobs, args.workers, ".jpg")
