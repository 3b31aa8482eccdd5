"""Score teachers' labels with DNESA, and make the one to train on.

Each image in the folder gets `N.label-best.png`.
"""

import argparse
import logging
from pathlib import Path

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="LABELS", help="from `aquamds label`")
    parser.add_argument(
        "--rule",
        choices=("average", "dnesa"),
        default="average",
        help="dnesa takes the top score, as the paper does; average is more accurate (the default)",
    )
    parser.add_argument("--teacher", action="append", help="only this one; repeat for several")


def run(args: argparse.Namespace) -> int:
    from aquamds_training.selection import SCORES, SHEET, select

    teachers = select(args.folder, args.rule, args.teacher)
    log.info(
        "chose from %s; see %s and %s",
        ", ".join(teachers),
        args.folder / SHEET,
        args.folder / SCORES,
    )
    return 0
