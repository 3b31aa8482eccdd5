"""Make pairs of clean and underwater images from RGB-D.

Depth is `N.depth.png` (16-bit millimetres), `N.depth.tiff` or `N.depth.npy` (metres) beside each
image, or has the image's name in the --depth folder. Run the same command again to resume.
"""

import argparse
import hashlib
import logging
from functools import partial
from pathlib import Path

import numpy as np

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.images import find_images
from aquamds_synthesis import dataset, spectra

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="RGBD_FOLDER")
    dataset.add_arguments(parser)
    parser.add_argument(
        "--depth", type=Path, metavar="FOLDER", help="depth maps, if they lie apart"
    )
    parser.add_argument(
        "--paper", action="store_true", help="PHISWID as published, not the wide mode"
    )
    parser.add_argument("--no-snow", action="store_true")
    parser.add_argument(
        "--cameras",
        type=Path,
        metavar="FILE",
        help="camspec_database.txt (default: our own cameras)",
    )
    parser.add_argument(
        "--per-picture",
        type=arguments.bounded(int, 1, 1000),
        default=1,
        help="pairs from each; with --paper, 7 gives one for each water type, as algorithm 1 does",
    )
    parser.add_argument(
        "--size", type=arguments.size, metavar="WxH", help="(default: the image's own)"
    )
    parser.add_argument(
        "--test-share", type=arguments.bounded(float, 0, 1), default=0.1, help="of the scenes"
    )
    parser.add_argument(
        "--scene",
        choices=("picture", "folder"),
        default="picture",
        help="what stays on one side of the split; use folder for frames of sequences",
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_synthesis import rgbd
    from aquamds_synthesis.pairs import write_pairs

    if args.output.resolve().is_relative_to(args.input.resolve()):
        raise InputError(f"{args.output} is inside the input; choose another output")
    pairs = rgbd.find_pairs(args.input, args.depth)
    if not pairs:
        raise InputError(
            f"no image in {args.input} has a depth map: expected "
            "N.depth.png, .tiff or .npy, or --depth"
        )
    if lone := [name for name in find_images(args.input) if name not in pairs]:
        log.warning("%d images have no depth map, such as %s", len(lone), lone[0])
    cameras = spectra.read_cameras(args.cameras) if args.cameras else spectra.plausible_cameras()
    scene_of = {
        name: name if args.scene == "picture" else name.rpartition("/")[0] for name in pairs
    }
    scenes = list(dict.fromkeys(scene_of.values()))
    held = round(len(scenes) * args.test_share) or int(len(scenes) > 1 and args.test_share > 0)
    tests = {
        scenes[index] for index in np.random.default_rng(args.seed).permutation(len(scenes))[:held]
    }

    options = {"seed": args.seed, "paper": args.paper, "snow": not args.no_snow, "size": args.size}
    jobs = []
    for number, (name, files) in enumerate(pairs.items()):
        split = "test" if scene_of[name] in tests else "train"
        names = [
            f"{split}/{number * args.per_picture + index:06}" for index in range(args.per_picture)
        ]
        stems = [args.output / sample for sample in names]
        jobs.append(
            dataset.Job(
                names,
                partial(
                    write_pairs, stems, name, *files, number=number, cameras=cameras, **options
                ),
            )
        )
    settings = options | {
        "per_picture": args.per_picture,
        "split": [args.test_share, args.scene],
        "cameras": list(cameras),
        "input": hashlib.sha256(ascii(list(pairs)).encode()).hexdigest(),
    }
    return dataset.write_dataset(args.output, settings, jobs, args.workers, ".png")
