"""Drives a real node from another process, for the tests and the benchmarks."""

import itertools
import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from aquamds_ros.node import transport

# DDS stays on this machine, in a domain of this process's own.
os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(20 + os.getpid() % 80)
)
if os.getenv("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ.pop("ROS_STATIC_PEERS", None)

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.node.runtime import message_class, to_message
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.diagnostics import DIAGNOSTICS
from aquamds_ros.ros.sensors import TF

NODE_ENVIRONMENT = dict(os.environ)  # without the profile, which the node must set by itself
# A node whose back end raises on a pure red frame, and returns NaN on a pure green one.
# At fp32, it fails to start.
FAULTY_NODE = """
import sys
from aquamds_ros import cli
from aquamds_ros.cli import node

prepare = node.prepare_process

def sabotage():
    stop = prepare()
    from aquamds_ros.inference.onnx_runtime import OnnxRuntimeBackend as Backend
    healthy = Backend.outputs

    def outputs(self, image, rays):
        if image[0, 0].tolist() == [255, 0, 0]:
            raise RuntimeError("the device fell off the bus")
        values = healthy(self, image, rays)
        if image[0, 0].tolist() == [0, 255, 0]:
            values[-1][:] = float("nan")
        return values

    from aquamds_ros.ros import processor
    opens = processor.open_backend

    def open_or_fail(settings):
        if settings.precision == "fp32":
            raise KeyError()
        return opens(settings)

    Backend.outputs, processor.open_backend = outputs, open_or_fail
    return stop

node.prepare_process = sabotage
sys.exit(cli.main(sys.argv[1:]))
"""
_numbers = itertools.count()


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return value


def end(process):
    """Ask first: a killed process leaves its shared memory behind, and a launch its children."""
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()
    process.wait()


@contextmanager
def python(*words, **options):
    """Another process in this one's ROS domain."""
    process = subprocess.Popen([sys.executable, *words], env=NODE_ENVIRONMENT, **options)
    try:
        yield process
    finally:
        end(process)


def stamp_of(message):
    if isinstance(message, bytes):
        sec, nanosec = struct.unpack_from("<iI", message, 4)
        return sec * 10**9 + nanosec
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def floats_of(message):
    return (
        np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1).squeeze()
    )


class Rig:
    """A node in a namespace of its own, with a camera and listeners on this side.

    `launch` starts it through camera.launch.py. With `raw`, what it sends is not deserialised.
    """

    def __init__(
        self,
        *parameters,
        listen=("depth/relative",),
        faulty=False,
        keep=100,
        wait=True,
        launch=False,
        raw=False,
        remap=(),
    ):
        if not rclpy.ok():
            transport.use_profile()
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        self.namespace = f"/rig{next(_numbers)}"
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        program = ["-c", FAULTY_NODE] if faulty else ["-m", "aquamds_ros"]
        words = ["node", "--ros-args", "-r", f"__ns:={self.namespace}", "-p", "backend:=cpu"]
        words += [word for parameter in parameters for word in ("-p", parameter)]
        words += [word for rule in remap for word in ("-r", rule)]
        command = [sys.executable, *program, *words]
        if launch:
            command = ["ros2", "launch", "aquamds_ros", "camera.launch.py", "backend:=cpu"]
            command += [f"namespace:={self.namespace}", *parameters, *remap]
        with self._log.open("w") as log:
            environment = NODE_ENVIRONMENT | {"ROS_LOG_DIR": self._folder.name}
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        self.node = rclpy.create_node("rig", namespace=self.namespace)
        self.received = defaultdict(lambda: deque(maxlen=keep))
        self.arrivals = defaultdict(dict)  # by topic and stamp
        self.statuses, self.publishers, self.stamp = {}, {}, 10**12
        self.node.create_subscription(
            message_class(DIAGNOSTICS), "/diagnostics", self._diagnosed, 50
        )
        self._subscriptions = [self._listen(name, raw) for name in listen]
        self._running = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        if wait:
            try:
                until(lambda: self.statuses or self.process.poll() is not None, 60)
                assert self.statuses, self.log
            except BaseException:
                self.close()
                raise

    def _spin(self):
        executor = SingleThreadedExecutor()
        executor.add_node(self.node)
        while self._running:
            executor.spin_once(0.05)

    def _listen(self, name, raw):
        def on_message(message):
            self.received[name].append(message)
            self.arrivals[name][stamp_of(message)] = time.monotonic()

        return self.node.create_subscription(
            message_class(topics.TOPICS[name].kind), f"aquamds/{name}", on_message, 20, raw=raw
        )

    def _diagnosed(self, message):
        for status in message.status:
            if status.name.startswith(f"{self.namespace[1:]}/"):
                self.statuses[status.name.rpartition(" ")[2]] = status

    @property
    def log(self):
        return self._log.read_text()

    @property
    def node_process(self):
        started = psutil.Process(self.process.pid)
        return [started, *started.children()][-1]

    def value(self, key):
        return {
            pair.key: pair.value for status in self.statuses.values() for pair in status.values
        }.get(key)

    def says(self, text):
        try:
            return until(lambda: [s for s in list(self.statuses.values()) if text in s.message])[0]
        except AssertionError:
            raise AssertionError([s.message for s in self.statuses.values()], self.log) from None

    def connect(self, topic, kind, reliable=True):
        if topic in self.publishers:
            self.node.destroy_publisher(self.publishers[topic])
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        publisher = self.node.create_publisher(
            message_class(kind), topic, QoSProfile(depth=5, reliability=policy)
        )
        self.publishers[topic] = publisher
        until(publisher.get_subscription_count)
        time.sleep(0.3)  # the other side learns of the match a little later

    def send(self, topic, spec):
        if topic not in self.publishers:
            self.connect(topic, spec.kind)
        self.publishers[topic].publish(to_message(spec))

    def latch(self, *links):
        """Static tf, from a publisher of its own, as each static_transform_publisher is."""
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publisher = self.node.create_publisher(message_class(TF), "/tf_static", qos)
        publisher.publish(to_message(messages.transforms(links)))

    def header(self, step=0.1, frame="camera"):
        self.stamp += round(step * 1e9)
        return messages.header(self.stamp, frame)

    def process_frame(self, rgb, topic="depth/relative", step=0.1):
        """Send one frame, and return what comes of it on a topic."""
        self.send("image", messages.image(self.header(step), rgb, "rgb8"))
        return self.answer(topic)

    def answer(self, topic="depth/relative"):
        return until(lambda: [m for m in list(self.received[topic]) if stamp_of(m) == self.stamp])[
            -1
        ]

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, f"aquamds/{service}")
        assert client.wait_for_service(20)
        future = client.call_async(kind.Request(**fields))
        until(future.done)
        return future.result()

    def close(self):
        end(self.process)
        self._running = False
        self._thread.join()
        self.node.destroy_node()
        self._folder.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


def range_reading(head, distance):
    return spec_of(
        "sensor_msgs/Range",
        header=head,
        radiation_type=0,
        field_of_view=0.05,
        min_range=0.2,
        max_range=30.0,
        range=float(distance),
    )
