"""Run the main job on a built-in simulated dive.

It needs no ROS, GPU, torch or download.
"""

import argparse
import itertools
import time
from pathlib import Path

from aquamds_ros.cli import main
from aquamds_ros.cli.node import prepare_process

DIVE = Path(__file__).with_name("demo_dive.mcap")  # `make demo-dive` renders it
# The dive's sensors, as the node's parameters, so that the live demo works without tf2.
MOUNT = {
    "range.direction": [0.0, 0.9397, 0.342],
    "range.position": [0.0, 0.1624, -0.1537],
    "odometry.direction": [0.0, -0.342, 0.9397],
    "odometry.position": [0.0, 0.0684, -0.1879],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo_output"), help="(default: %(default)s)"
    )
    parser.add_argument(
        "--publish", action="store_true", help="play the dive on ROS topics instead, looping"
    )
    parser.add_argument("--namespace", default="", help="for --publish")


def run(args: argparse.Namespace) -> int:
    if args.publish:
        return _publish(args.namespace)
    from aquamds_ros.replay import summary

    # Only the demo's own earlier results are replaced unasked.
    marker = args.output / ".demo"
    again = (
        ["--overwrite"] if marker.exists() and summary.is_ours(args.output / summary.FILE) else []
    )
    status = main(
        [
            "run",
            str(DIVE),
            f"--output={args.output}",
            "--format=video",
            "--param=output.preview_size:=960",
            *again,
        ]
    )
    if status == 0:
        marker.touch()
        print(
            f"Watch {args.output / 'preview.mp4'}; the clouds, in "
            f"metres, are in {args.output / 'points'}"
        )
    return status


def _publish(namespace: str) -> int:
    stop = prepare_process()
    from aquamds_ros.io.bags.reader import Bag
    from aquamds_ros.node.runtime import raw_publishers, ros_context

    bag = Bag(DIVE)
    kinds = {channel.topic: channel.kind for channel in bag.counts}
    records = list(bag.records(kinds))
    with ros_context([]):
        publishers = raw_publishers("aquamds_demo", namespace, kinds)
        began = time.monotonic()
        for record in itertools.cycle(records):
            if record is records[0]:
                began = time.monotonic() + 0.1
            if stop.wait(began + (record.time - bag.start) * 1e-9 - time.monotonic()):
                break
            if record.channel.topic in publishers:
                publishers[record.channel.topic].publish(bytes(record.data))
    return 0
