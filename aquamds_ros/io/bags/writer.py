"""Writes a ROS 2 bag that every distribution from Humble on can play."""

from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores
from rosbags.typesys.store import Typestore

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import check_space
from aquamds_ros.io.bags.types import standard_types
from aquamds_ros.io.message_spec import MessageSpec, to_msg

STORAGES = {"mcap": StoragePlugin.MCAP, "sqlite3": StoragePlugin.SQLITE3}
_FOREVER = interfaces.QosTime(2**31 - 1, 2**32 - 1)
# Without this, a subscriber that starts after the bag would never hear a static transform.
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    100,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _FOREVER,
    _FOREVER,
    interfaces.QosLiveliness.AUTOMATIC,
    _FOREVER,
    False,
)


class BagWriter:
    def __init__(self, path: Path, storage: str = "mcap", types: Typestore | None = None) -> None:
        if storage == "sqlite3" and set(str(path)) & set("#?%"):  # rosbags would read it as a URI
            raise InputError(
                f"a sqlite3 bag's path cannot hold #, ? or %: {path}; use --format mcap"
            )
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
        if path.exists():
            raise InputError(f"{path} holds other files, and a bag needs a folder of its own")
        # Range gained a last field after Humble. Humble ignores it, but Jazzy cannot do without.
        self._types = types or standard_types(Stores.ROS2_JAZZY)
        # Humble cannot read version 9.
        self._writer = Writer(path, version=8, storage_plugin=STORAGES[storage])
        self._writer.open()
        self._connections: dict[str, interfaces.Connection] = {}

    def write(self, topic: str, time: int, spec: MessageSpec) -> None:
        data = self._types.serialize_cdr(to_msg(spec, self._make), spec.kind)
        check_space(self._writer.path, len(data))
        if topic not in self._connections:
            offered = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, spec.kind, typestore=self._types, offered_qos_profiles=offered
            )
        self._writer.write(self._connections[topic], time, data)

    def _make(self, kind: str, fields: dict[str, Any]) -> Any:
        return self._types.types[kind](**fields)

    def close(self) -> None:
        self._writer.close()
