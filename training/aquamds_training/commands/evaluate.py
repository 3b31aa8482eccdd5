"""Score a model, a checkpoint or a teacher on a folder.

Truth lies beside each image (N.depth.png, N.clean.png, N.water.png, intrinsics in N.json, and
the folder's grey_patches.json), or under the image's name in the --truth or --clean folder.
USOD10K, Sea-thru, iBims-1, UIEB and LSUI are read as they are laid out.
"""

import argparse
import json
import logging
from pathlib import Path

from tqdm import tqdm

from aquamds_ros.core.errors import INCOMPLETE, InputError
from aquamds_ros.core.files import refuse_existing
from aquamds_training.evaluation.geometry import ALIGNMENTS
from aquamds_training.teachers import registry

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--model", default="shipped", help=registry.HELP)
    parser.add_argument(
        "--truth", type=Path, metavar="FOLDER", help="depth maps, if they lie apart"
    )
    parser.add_argument(
        "--clean", type=Path, metavar="FOLDER", help="clean images, if they lie apart"
    )
    parser.add_argument(
        "--align", choices=ALIGNMENTS, default=ALIGNMENTS[0], help="(default: %(default)s)"
    )
    parser.add_argument(
        "--white",
        choices=("near", "far"),
        help="in 8-bit depth maps (default: whichever makes the images' bottoms the nearer)",
    )
    parser.add_argument(
        "--turn", action="store_true", help="show the model each frame turned by 90 degrees"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="REPORT", help="write a report with the worst frames"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def run(args: argparse.Namespace) -> int:
    from aquamds_training.evaluation.cases import find_cases
    from aquamds_training.evaluation.grey_maps import meaning_of_white
    from aquamds_training.evaluation.report import Report
    from aquamds_training.evaluation.scoring import score, turned

    if args.output:
        refuse_existing(args.output, args.overwrite, args.folder)
    if args.json:
        logging.getLogger("aquamds_ros").setLevel(logging.WARNING)
    cases = find_cases(args.folder, args.truth, args.clean)
    white = meaning_of_white([case.depth for case in cases if case.depth])
    if white and args.align != "scale-shift":
        raise InputError("8-bit depth has no unit and no zero, so it needs --align scale-shift")
    white = white and (args.white or white)
    estimator = registry.open_estimator(args.model)
    report, faults = Report(), []
    for case in tqdm(cases, unit="frame", disable=args.json or None):
        try:
            report.add(
                score(case, turned(estimator) if args.turn else estimator, args.align, white)
            )
        except InputError as error:
            faults.append(str(error))
    if not report.means():
        raise InputError(
            faults[0] if faults else f"{args.folder} has no truth for what {args.model} estimates"
        )
    for fault in faults:
        log.warning("skipped %s", fault)
    summary = {
        "model": args.model,
        "alignment": args.align,
        **({"white": white} if white else {}),
        "frames": len(report.frames),
        "skipped": len(faults),
        **report.means(),
    }
    page = (
        report.write(args.output, summary) if args.output else "pass -o REPORT for the worst frames"
    )
    table = "\n".join(f"{name:24}{value}" for name, value in (summary | {"report": page}).items())
    print(json.dumps(summary) if args.json else table)
    return INCOMPLETE if faults else 0
