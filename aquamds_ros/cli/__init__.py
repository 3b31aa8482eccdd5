"""The `aquamds` command.

A subcommand is a module registered under the `aquamds.commands` entry point. Its docstring is its
help, `add_arguments(parser)` declares its options, and `run(args)` returns the exit status. It
imports torch, rclpy and other optional packages inside `run`, so that help works without them.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points, version

from aquamds_ros.core.errors import AquaError


def build_parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aquamds", description="Underwater enhancement, depth and normals from one camera."
    )
    parser.add_argument("--version", action="version", version=version("aquamds_ros"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    commands = {point.name: point for point in entry_points(group="aquamds.commands")}
    # Importing only the command that was asked for keeps start-up short.
    for name in [word for word in words[:1] if word in commands] or commands:
        module = commands[name].load()
        subparser = subparsers.add_parser(
            name, help=module.__doc__.splitlines()[0], description=module.__doc__
        )
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    args = build_parser(words).parse_args(words)
    logging.basicConfig(format="%(message)s")
    for package in ("aquamds_ros", "aquamds_synthesis", "aquamds_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return int(args.run(args))
    except (AquaError, OSError) as error:
        print(f"aquamds: {' '.join(str(error).split())}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(
            f"aquamds: `{words[0]}` needs the Python package {error.name}; "
            "`aquamds doctor` says how to install it",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        return 130
    return 1
