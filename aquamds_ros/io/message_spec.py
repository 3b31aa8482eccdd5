"""A message described by its type and fields. A bag and rclpy each build their own from it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class MessageSpec(NamedTuple):
    kind: str  # as in sensor_msgs/msg/Image
    fields: Mapping[str, Any]


def to_msg(value: Any, make: Callable[[str, dict[str, Any]], Any]) -> Any:
    """Build a spec from the inside out with `make(kind, fields)`."""
    if isinstance(value, MessageSpec):
        return make(value.kind, {name: to_msg(item, make) for name, item in value.fields.items()})
    return [to_msg(item, make) for item in value] if isinstance(value, list) else value


def spec_of(kind: str, /, **fields: Any) -> MessageSpec:
    return MessageSpec(kind.replace("/", "/msg/"), fields)
