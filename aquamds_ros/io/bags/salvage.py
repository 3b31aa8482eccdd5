"""Reads storage files from the front, for when the index at their end is missing.

Each function yields the file's topics and its whole messages, and raises where the damage begins.
"""

import bz2
import shutil
import sqlite3
import struct
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple


class Channel(NamedTuple):
    topic: str
    kind: str
    definition: str = ""  # empty in a sqlite3 bag from Humble


class Record(NamedTuple):
    channel: Channel
    time: int  # nanoseconds, when it was recorded
    data: bytes


def ros_name(kind: str) -> str:
    """Foxglove's SDK, which BlueOS records with, has names of its own for the same types."""
    return kind.replace("foxglove.", "foxglove_msgs/msg/")


def mcap_records(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        if file.read(8) != b"\x89MCAP0\r\n":
            raise ValueError("it is not an MCAP file")
        if not (yield from _mcap_stream(file, path.stat().st_size, {}, {})):
            raise EOFError("it has no end")


def _mcap_stream(
    stream: BinaryIO, most: int, schemas: dict[int, tuple[str, str]], channels: dict[int, Channel]
) -> Generator[Record, None, bool]:
    """Returns whether the data's end was reached.

    mcap's own reader gives up the whole of an unfinished chunk, and that can be seconds of frames.
    """
    from mcap import records
    from mcap.data_stream import ReadDataStream
    from mcap.opcode import Opcode

    while head := stream.read(9):
        opcode, length = struct.unpack("<BQ", head)
        body = stream.read(min(length, most))
        fields = ReadDataStream(BytesIO(body))
        if opcode == Opcode.CHUNK:
            fields.read(24)  # two times and a size
            checksum, compression = fields.read4(), fields.read_prefixed_string()
            inside = _unpacked(body[fields.count + 8 :], compression)
            if len(body) == length and checksum not in (0, zlib.crc32(inside)):
                raise ValueError("a chunk fails its checksum")
            yield from _mcap_stream(BytesIO(inside), len(inside), schemas, channels)
        if len(body) < length or not opcode:
            raise EOFError("it ends inside a record")
        if opcode == Opcode.SCHEMA:
            schema = records.Schema.read(fields)
            schemas[schema.id] = schema.name, schema.data.decode(errors="replace")
        elif opcode == Opcode.CHANNEL:
            channel = records.Channel.read(fields)
            kind, definition = schemas.get(channel.schema_id, ("", ""))
            if channel.message_encoding != "cdr":
                kind = f"{kind} as {channel.message_encoding}"
            channels[channel.id] = Channel(channel.topic, ros_name(kind), definition)
        elif opcode == Opcode.MESSAGE:
            message = records.Message.read(fields, length)
            yield Record(channels[message.channel_id], message.log_time, message.data)
        elif opcode == Opcode.DATA_END:
            return True
    return False


def _unpacked(data: bytes, compression: str) -> bytes:
    """As much as the data holds, even if it is cut short."""
    import lz4.frame
    import zstandard

    if compression == "zstd":
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    if compression == "bz2":
        return bz2.BZ2Decompressor().decompress(data)
    return lz4.frame.LZ4FrameDecompressor().decompress(data) if compression == "lz4" else data


def sqlite_records(path: Path) -> Iterator[Record]:
    """Works on a copy, since reading a database with a journal beside it would change both."""
    with TemporaryDirectory() as folder:
        for ending in ("", "-wal", "-journal"):
            if Path(f"{path}{ending}").exists():
                shutil.copyfile(f"{path}{ending}", Path(folder, f"bag{ending}"))
        with closing(sqlite3.connect(Path(folder, "bag"), check_same_thread=False)) as database:
            # Without this, a file shorter than it claims is refused.
            database.execute("PRAGMA writable_schema = ON")
            definitions = {}
            if database.execute("PRAGMA table_info(message_definitions)").fetchall():
                definitions = dict(
                    database.execute(
                        "SELECT topic_type, encoded_message_definition FROM message_definitions"
                    )
                )
            channels = {
                number: Channel(name, kind, definitions.get(kind, ""))
                for number, name, kind in database.execute("SELECT id, name, type FROM topics")
            }
            # One row to a query: a cursor reads ahead, and would lose the last whole row.
            query = (
                "SELECT id, topic_id, timestamp, data FROM messages "
                "WHERE id > ? ORDER BY id LIMIT 1"
            )
            number = 0
            while row := database.execute(query, (number,)).fetchone():
                number = row[0]
                yield Record(channels[row[1]], *row[2:])


def ros1_records(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        if file.readline(16) != b"#ROSBAG V2.0\n":
            raise ValueError("it is not a ROS 1 bag of version 2.0")
        yield from _ros1_stream(file, {})


def _ros1_stream(stream: BinaryIO, channels: dict[int, Channel]) -> Iterator[Record]:
    from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32
    from rosbags.typesys.msg import normalize_msgtype

    while stream.read(1):
        stream.seek(-1, 1)
        header = Header.read(stream)
        kind = header.get_uint8("op")
        if kind == RecordType.CONNECTION:
            details = Header.read(stream)
            channels[header.get_uint32("conn")] = Channel(
                header.get_string("topic"),
                normalize_msgtype(details.get_string("type")),
                details.get_string("message_definition"),
            )
            continue
        size = read_uint32(stream)
        compression = header.get_string("compression") if kind == RecordType.CHUNK else ""
        if compression == "none":
            continue  # its records follow; the size of an unfinished chunk is wrong anyway
        if compression:
            inside = _unpacked(stream.read(size or -1), compression)
            yield from _ros1_stream(BytesIO(inside), channels)
        elif kind == RecordType.MSGDATA:
            channel = channels[header.get_uint32("conn")]
            yield Record(channel, header.get_time("time"), read_bytes(stream, size))
        else:
            stream.seek(size, 1)


READERS = {".mcap": mcap_records, ".db3": sqlite_records, ".bag": ros1_records}
