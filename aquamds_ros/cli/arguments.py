"""Types for command-line options."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml

from aquamds_ros.core.arrays import Size
from aquamds_ros.core.files import parse_yaml
from aquamds_ros.core.images import MAX_PIXELS, MAX_SIDE, SIZE_LIMIT

Number = TypeVar("Number", int, float)


def bounded(kind: type[Number], low: float, high: float = math.inf) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not low <= value <= high:
            upper = f" and at most {high:g}" if high < math.inf else ""
            raise argparse.ArgumentTypeError(f"{text} must be at least {low:g}{upper}")
        return value

    return number


def size(text: str) -> Size:
    """WIDTHxHEIGHT."""
    width, height = map(bounded(int, 16), text.lower().split("x"))
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise argparse.ArgumentTypeError(SIZE_LIMIT)
    return width, height


def setting(text: str) -> tuple[str, Any]:
    """NAME=VALUE, or NAME:=VALUE as in ROS. The value is YAML."""
    name, value = text.split("=", 1)
    try:
        return name.removesuffix(":"), parse_yaml(value) if value else ""
    except yaml.YAMLError as error:
        raise argparse.ArgumentTypeError(f"{value!r} is not a YAML value") from error


def add_output(parser: argparse.ArgumentParser, metavar: str = "OUT") -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
