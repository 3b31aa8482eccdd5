"""Train a network from a recipe.

Run the same command again to resume. Under torchrun it trains on every process.
"""

import argparse
import logging
from pathlib import Path

from aquamds_ros.cli import arguments

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, help="a YAML file, as in training/recipes")
    parser.add_argument("-o", "--output", type=Path, help="(default: RUNS/<the recipe's name>)")
    parser.add_argument("--data", type=Path, default=Path("data"), help="what {data} stands for")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="what {runs} stands for")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=float, help="in place of the recipe's budget")
    budget.add_argument("--steps", type=int, help="in place of the recipe's budget")
    parser.add_argument(
        "--set",
        type=arguments.setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a recipe's key, as in optimiser.learning_rate=0.001",
    )
    parser.add_argument(
        "--loaders", type=arguments.bounded(int, 0), default=0, help="data processes"
    )
    parser.add_argument(
        "--save-every", type=arguments.bounded(float, 0), default=60, metavar="SECONDS"
    )
    parser.add_argument(
        "--compile", action="store_true", help="use torch.compile; pays in long runs"
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_training.recipe import read_recipe

    overrides = dict(args.set)
    if args.minutes is not None or args.steps is not None:
        overrides |= {"minutes": args.minutes, "steps": args.steps}
    recipe = read_recipe(args.recipe, overrides, {"data": args.data, "runs": args.runs})
    from aquamds_training.trainer import train

    folder = args.output or args.runs / args.recipe.stem
    log.info("wrote %s", train(recipe, folder, args.loaders, args.save_every, args.compile))
    return 0
