"""Run the ROS 2 node.

The same as `ros2 run aquamds_ros aquamds_node`: pass --ros-args as usual.
"""

import argparse
import os
import signal
import threading
import time

from aquamds_ros.core.memory import keep_freed_memory
from aquamds_ros.node import transport

_GRACE = 1.2  # seconds to shut down in order; building an engine cannot be interrupted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="as for any node")


def prepare_process() -> threading.Event:
    """Call before importing rclpy or NumPy. The event is set by SIGINT and SIGTERM."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    # rclpy holds the interpreter lock while it publishes, so leave the sending to DDS's thread.
    os.environ.setdefault("RMW_FASTRTPS_PUBLICATION_MODE", "ASYNCHRONOUS")
    transport.use_profile()
    keep_freed_memory()
    stop, signals = threading.Event(), {signal.SIGINT, signal.SIGTERM}
    # Python runs a handler only between two of the main thread's instructions, which may be
    # minutes apart. Threads inherit this mask, so only the watcher ever sees these signals.
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)

    def watch() -> None:
        signal.sigwait(signals)
        stop.set()
        time.sleep(_GRACE)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    return stop


def run(args: argparse.Namespace) -> int:
    stop = prepare_process()
    from aquamds_ros.node.node import AquaNode
    from aquamds_ros.node.runtime import ros_context

    with ros_context(args.ros_args):
        node = AquaNode()
        try:
            node.spin_until(stop)
        finally:
            node.close()
    return 0
