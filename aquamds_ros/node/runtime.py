"""rclpy's context and message classes."""

import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.message_spec import MessageSpec, to_msg


@contextmanager
def ros_context(ros_args: Sequence[str]) -> Iterator[None]:
    try:
        rclpy.init(
            args=["aquamds", "--ros-args", *ros_args],
            signal_handler_options=SignalHandlerOptions.NO,
        )
    except Exception as error:  # rclpy's errors for bad arguments share no narrower base
        raise InputError(f"ROS refused the arguments: {error}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


@cache
def message_class(kind: str) -> Any:
    """None if its package is not installed."""
    package, _, name = kind.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except ImportError:
        return None


def _make(kind: str, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype == np.uint8:
            fields[name] = array.array("B")  # rclpy checks any other type byte by byte
            fields[name].frombytes(value.data)
        elif isinstance(value, np.ndarray):
            fields[name] = value.tolist()
        elif name == "level":
            fields[name] = bytes([value])
    return message_class(kind)(**fields)


def to_message(spec: MessageSpec) -> Any:
    return to_msg(spec, _make)


def raw_publishers(node_name: str, namespace: str, kinds: Mapping[str, str]) -> dict[str, Any]:
    """Publishers that take serialised messages, for the topics whose types are installed."""
    node = rclpy.create_node(node_name, namespace=namespace)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return {
        topic: node.create_publisher(message_class(kind), topic, latched)
        if topic == "/tf_static"
        else node.create_publisher(message_class(kind), topic.lstrip("/"), 5)
        for topic, kind in kinds.items()
        if message_class(kind)
    }
