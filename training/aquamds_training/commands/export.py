"""Turn a checkpoint into an ONNX model, checked against PyTorch."""

import argparse
import logging
from pathlib import Path

from aquamds_ros import arguments
from aquamds_ros.files import refuse_existing

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="a file or a folder from `aquamds train`")
    arguments.add_output(parser, "MODEL.onnx")
    parser.add_argument(
        "--with-weights",
        action="store_true",
        help="also write MODEL.safetensors, to fine-tune from",
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_training.export import export, slim

    checkpoint, weights = args.checkpoint, args.output.with_suffix(".safetensors")
    refuse_existing(args.output, args.overwrite, checkpoint)
    if args.with_weights:
        refuse_existing(weights, args.overwrite, checkpoint)
        slim(checkpoint, weights)
        checkpoint = weights
    export(checkpoint, args.output)
    log.info("wrote %s", args.output)
    return 0
