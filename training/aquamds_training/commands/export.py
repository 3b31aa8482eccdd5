"""Turn a checkpoint into an ONNX model, checked against PyTorch."""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from aquamds_ros.cli import arguments
from aquamds_ros.core.files import refuse_existing

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="a file or a folder from `aquamds train`")
    arguments.add_output(parser, "MODEL.onnx")
    parser.add_argument(
        "--snow", type=Path, metavar="CHECKPOINT", help="take the snow finder from this one"
    )
    parser.add_argument(
        "--with-weights",
        action="store_true",
        help="also write MODEL.safetensors, to fine-tune from",
    )


def run(args: argparse.Namespace) -> int:
    from aquamds_training.export import export, slim

    refuse_existing(args.output, args.overwrite, args.checkpoint)
    kept = args.output.with_suffix(".safetensors")
    if args.with_weights:
        refuse_existing(kept, args.overwrite, args.checkpoint)
    with TemporaryDirectory() as folder:
        weights = kept if args.with_weights else Path(folder, "weights")
        slim(args.checkpoint, weights, args.snow)
        export(weights, args.output)
    log.info("wrote %s", args.output)
    return 0
