"""Build the TensorRT engine for this GPU ahead of a dive.

The engine is compared with ONNX Runtime, and cached only if the two agree.
"""

import argparse
import logging
from pathlib import Path

from aquamds_ros.inference.backends import PRECISIONS, open_backend
from aquamds_ros.inference.model import SHIPPED_MODEL
from aquamds_ros.inference.tensorrt import open_tensorrt

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, default=SHIPPED_MODEL, help="(default: the shipped one)"
    )
    parser.add_argument("--precision", choices=PRECISIONS, default="fp16")
    parser.add_argument("--rebuild", action="store_true", help="even if a good engine is cached")


def run(args: argparse.Namespace) -> int:
    reference = open_backend("cpu", args.model, None, args.precision)
    open_tensorrt(args.model, args.precision, reference, args.rebuild)
    log.info("the %s engine is ready", args.precision)
    return 0
