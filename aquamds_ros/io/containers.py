"""Whether a video file is whole, by the lengths that its container states.

FFmpeg reads to wherever a file stops, and reports no error. Frame counts and durations cannot
tell either: a trimmed MP4 or an AVI with dropped frames is whole, and falls short of both.
"""

import struct
from pathlib import Path
from typing import BinaryIO

_EBML_SEGMENT, _EBML_CLUSTER = 0x18538067, 0x1F43B675
_MP4_NEEDED = (b"mdat", b"moov", b"moof")  # cameras append trailers that are not boxes
_TS_PACKETS = ((188, 0), (192, 4), (204, 0))  # each form's length, and its sync byte's offset
_TS_SYNC = b"\x47"


def is_whole(path: Path, demuxer: str) -> bool:
    """`demuxer` is FFmpeg's name for the container. One with no check here counts as whole."""
    check = {"mov": _mp4, "avi": _avi, "matroska": _matroska, "mpegts": _transport_stream}.get(
        demuxer.partition(",")[0]
    )
    with path.open("rb") as file:
        return check is None or check(file, path.stat().st_size)


def _mp4(file: BinaryIO, size: int) -> bool:
    position, kind = 0, b""
    while position + 8 <= size:
        file.seek(position)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        length = long_length if length == 1 else length
        if length < 8:
            return True  # it runs to the file's end
        position += length
    return kind != b"moof" and (position <= size or kind not in _MP4_NEEDED)


def _avi(file: BinaryIO, size: int) -> bool:
    position = 0
    while len(head := file.read(8)) == 8 and head.startswith(b"RIFF"):
        position += 8 + int.from_bytes(head[4:], "little")
        file.seek(position)
    return position <= size + 1  # the last byte of padding is often left out


def _matroska(file: BinaryIO, size: int) -> bool:
    """Walks every block, since FFmpeg also steps over damage in the middle without a word."""
    end = None
    while file.tell() < (size if end is None else end):
        element, length = _ebml_number(file), _ebml_number(file)
        if not element or not length:
            return False
        marker = 1 << length.bit_length() - 1
        unknown = length == 2 * marker - 1  # written live
        if element == _EBML_SEGMENT and not unknown and length > marker:
            end = file.tell() + length - marker
        elif element not in (_EBML_SEGMENT, _EBML_CLUSTER):
            file.seek(min(length - marker, size), 1)
    return file.tell() <= size


def _ebml_number(file: BinaryIO) -> int:
    """With the marker bit that gives its length; 0 if there is none."""
    first = file.read(1)
    more = 8 - first[0].bit_length() if first else 8
    rest = file.read(more)
    return int.from_bytes(first + rest, "big") if len(rest) == more < 8 else 0


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Counted from the end, as a capture may begin anywhere."""
    file.seek(max(size - 1024, 0))
    tail = file.read()
    return any(
        tail[offset - length :: -length][:3] == _TS_SYNC * 3 for length, offset in _TS_PACKETS
    )
