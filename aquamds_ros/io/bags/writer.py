"""Writes a ROS 2 bag that every distribution from Humble on can play."""

from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores
from rosbags.typesys.store import Typestore

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import check_space, partial_path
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


def bag_files(folder: Path, storage: str) -> list[str]:
    """The name of every file that writing a bag makes in its folder, or that a crash may leave."""
    if storage == "sqlite3" and set(str(folder)) & set("#?%"):  # rosbags would read it as a URI
        raise InputError(f"a sqlite3 bag's path cannot hold #, ? or %: {folder}; use --format mcap")
    endings = (".mcap",) if storage == "mcap" else (".db3", ".db3-journal")
    return [folder.name + ending for ending in endings] + ["metadata.yaml", "metadata.yaml.tmp"]


class _Writer(Writer):
    """Open at once, in a folder that may hold other files. rosbags insists on making its own."""

    def __init__(self, folder: Path, plugin: StoragePlugin) -> None:
        super().__init__(partial_path(folder), version=8, storage_plugin=plugin)  # 9 is past Humble
        self.path, self.metapath = folder, folder / "metadata.yaml"
        folder.mkdir(parents=True, exist_ok=True)
        self.storage = self.STORAGE_PLUGINS[plugin](folder, self.compression_mode)


class BagWriter:
    def __init__(self, path: Path, storage: str = "mcap", types: Typestore | None = None) -> None:
        if any((path / name).exists() for name in bag_files(path, storage)):
            raise InputError(f"{path} holds a bag already")
        # Range gained a last field after Humble. Humble ignores it, but Jazzy cannot do without.
        self._types = types or standard_types(Stores.ROS2_JAZZY)
        self._writer = _Writer(path, STORAGES[storage])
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
