"""Reads a bag as it came off the vehicle: split, compressed, or damaged."""

import shutil
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import read_yaml
from aquamds_ros.io.bags import salvage
from aquamds_ros.io.bags.salvage import Channel, Record
from aquamds_ros.io.bags.types import types_for
from aquamds_ros.io.folders import natural_order

_ZSTD = b"\x28\xb5\x2f\xfd"
_LEAST_STEP = 5_000_000  # nanoseconds, in looking for the end of a damaged stretch


def storage_format(path: Path) -> str:
    """`.mcap`, `.db3` or `.bag`; empty for any other file."""
    suffix = Path(path.name.lower().removesuffix(".zstd").removesuffix(".active")).suffix
    return suffix if suffix in salvage.READERS else ""


def storage_files(path: Path) -> list[Path]:
    """In order; none if `path` is not a bag. metadata.yaml is not needed: a crash loses it."""
    folder = path.parent if path.name == "metadata.yaml" else path
    found = [
        file
        for file in (folder.glob("[!.]*") if folder.is_dir() else [path])
        if storage_format(file) and file.is_file()
    ]
    # A recorder that dies while compressing leaves a file beside its unfinished copy.
    return sorted(
        (f for f in found if f.suffix != ".zstd" or f.with_suffix("") not in found),
        key=natural_order,
    )


class Bag:
    def __init__(self, path: Path) -> None:
        self.files = storage_files(path)
        self.format = storage_format(self.files[0])
        self.losses: dict[Path, str] = {}  # by file, complete once the records have been read
        self.counts: Counter[Channel] = Counter()
        self.start = 2**63
        self._note_metadata(path)
        for file in self.files:
            with self._indexed(file) as (plain, reader):
                if reader:
                    self.counts.update({_channel(c): c.msgcount for c in reader.connections})
                    self.start = min(self.start, reader.start_time)
                    continue
                for record in self._guarded(file, salvage.READERS[self.format](plain)):
                    self.counts[record.channel] += 1
                    self.start = min(self.start, record.time)
        self.counts = +self.counts
        if not self.counts:
            raise InputError(f"{path} holds no readable message. {' '.join(self.losses.values())}")

    def _note_metadata(self, path: Path) -> None:
        with suppress(OSError, InputError, KeyError, TypeError):
            for name in read_yaml(path / "metadata.yaml")["rosbag2_bagfile_information"][
                "relative_file_paths"
            ]:
                if not (file := path / Path(name).name).exists():
                    self.losses[file] = f"{file.name} is listed in metadata.yaml, but is missing"

    @contextmanager
    def _indexed(self, file: Path) -> Iterator[tuple[Path, Any]]:
        """The file uncompressed, and a reader for it unless it has to be salvaged."""
        from rosbags import rosbag1, rosbag2

        with ExitStack() as stack:
            plain = file
            if file.suffix.lower() == ".zstd":
                plain = Path(stack.enter_context(TemporaryDirectory())) / f"bag{self.format}"
                _decompress(file, plain)
            reader = None
            # A journal holds the last messages before a crash, and only salvage reads it.
            if not any(Path(f"{plain}{ending}").exists() for ending in ("-wal", "-journal")):
                with suppress(Exception):
                    reader = stack.enter_context(
                        (rosbag1 if self.format == ".bag" else rosbag2).Reader(plain)
                    )
            yield plain, reader

    def _guarded(self, file: Path, records: Iterator[Record]) -> Iterator[Record]:
        last = None
        try:
            for last in records:
                yield last
        except Exception as error:  # damage surfaces as whatever the bytes happen to break
            where = f"{self._seconds(last.time)} s into the bag" if last else "its start"
            cause = str(error) or type(error).__name__
            self.losses[file] = (
                f"{file.name} is cut off or damaged: everything after {where} is lost ({cause})"
            )

    def _past_damage(self, file: Path, reader: Any, connections: list[Any]) -> Iterator[Record]:
        """With an index, damage costs only the messages in it. Raises if it lasts to the end."""
        last, start, damage = reader.start_time, None, None
        gaps: list[str] = []
        while start is None or start < reader.end_time:
            try:
                for connection, time, data in reader.messages(connections, start):
                    if damage:
                        gaps.append(f"{self._seconds(last)} to {self._seconds(time)} s")
                        self.losses[file] = f"{file.name} is damaged: {', '.join(gaps)} is lost"
                    last, damage = time, None
                    yield Record(_channel(connection), time, data)
                break
            except Exception as error:
                # Steps that grow with the gap are few, and pass over little that is whole.
                tried = max(last, start or 0)
                start, damage = tried + max(_LEAST_STEP, (tried - last) // 20), error
        if damage:
            raise damage

    def _seconds(self, time: int) -> str:
        return f"{max(time - self.start, 0) * 1e-9:.1f}"

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        for file in self.files:
            with self._indexed(file) as (plain, reader):
                if reader is None:
                    records = salvage.READERS[self.format](plain)
                elif wanted := [c for c in reader.connections if c.topic in topics]:
                    records = self._past_damage(file, reader, wanted)
                else:
                    continue
                yield from (
                    record
                    for record in self._guarded(file, records)
                    if record.channel.topic in topics
                )

    def deserialise(self, record: Record) -> Any:
        channel, _, data = record
        try:
            store = types_for(channel.kind, channel.definition)
            if self.format == ".bag":
                return store.deserialize_ros1(data, channel.kind)
            if data[:4] == _ZSTD:  # compressed message by message; CDR never begins like this
                import zstandard

                data = zstandard.ZstdDecompressor().stream_reader(data).read()
            return store.deserialize_cdr(data, channel.kind)
        except Exception as error:
            raise InputError(f"a message on {channel.topic} is damaged: {error}") from error


def _channel(connection: Any) -> Channel:
    return Channel(connection.topic, salvage.ros_name(connection.msgtype), connection.msgdef.data)


def _decompress(source: Path, target: Path) -> None:
    """As far as the data goes; a file that ends early is then salvaged like any other."""
    import zstandard

    with source.open("rb") as packed, target.open("wb") as plain, suppress(zstandard.ZstdError):
        shutil.copyfileobj(zstandard.ZstdDecompressor().stream_reader(packed), plain)
