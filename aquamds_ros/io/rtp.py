"""RTP datagrams to access units: H.264 (RFC 6184) and H.265 (RFC 7798).

FFmpeg would need an SDP file, hold each frame until the next one begins, and hide lost packets.
"""

import struct
from collections.abc import Iterator

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.h264 import START_CODE
from aquamds_ros.io.packets import Packet

_HEADER = struct.Struct(">BBHII")
_TICKS_A_SECOND = 90_000
_RTCP = range(200, 208)  # second bytes; a sender may use one port for both
_MOST_LATE = 100  # packets; further back than this, the sender has started again
_MOST_PARTS = 50_000  # in one frame
# Each codec's bytes in a NAL header, and the types that mean aggregation and fragmentation.
_FORMATS = {"h264": (1, 24, 28), "hevc": (2, 48, 49)}


def _codec_of(payload: bytes) -> str | None:
    """Known from a parameter set or an aggregate: each is invalid in the other codec."""
    if payload[:2] in (b"\x40\x01", b"\x60\x01"):
        return "hevc"
    return "h264" if payload[0] & 0x1F in (7, 24) else None


def _payload(datagram: bytes) -> bytes:
    flags = datagram[0]
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:  # a header extension
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4], "big")
    return datagram[start : len(datagram) - (datagram[-1] if flags & 0x20 else 0)]


def _annex_b(payload: bytes, codec: str) -> Iterator[bytes]:
    size, aggregate, fragment = _FORMATS[codec]
    kind = payload[0] & 0x1F if codec == "h264" else payload[0] >> 1 & 0x3F
    if kind == aggregate:
        while size + 2 < len(payload):
            end = size + 2 + int.from_bytes(payload[size : size + 2], "big")
            yield START_CODE + payload[size + 2 : end]
            size = end
    elif kind != fragment:
        yield START_CODE + payload
    elif len(payload) > size:
        first, inner = payload[0], payload[size]
        if inner & 0x80:  # the first fragment, from which the unit's own header is rebuilt
            own = first & 0xE0 | inner & 0x1F if size == 1 else first & 0x81 | (inner & 0x3F) << 1
            yield START_CODE + bytes([own]) + payload[1:size]
        yield payload[size + 1 :]


class Depacketiser:
    """Each packet's tag is its time in seconds on the sender's clock."""

    def __init__(self) -> None:
        self.codec: str | None = None
        self._sender: int | None = None
        self._expected = self._ticks = 0
        self._parts: list[bytes] = []
        self._broken = self._lost = False  # this frame, and any since the last whole one

    def add(self, datagram: bytes) -> list[Packet]:
        if len(datagram) > 1 and datagram[1] in _RTCP:
            return []
        if len(datagram) < _HEADER.size or datagram[0] >> 6 != 2:
            raise InputError("what arrives is not RTP")
        _, marked, number, ticks, sender = _HEADER.unpack_from(datagram)
        if sender != self._sender:
            self._sender, self._expected, self.codec = sender, number, None
            self._parts, self._lost = [], True
        if 0 < (self._expected - number) % 2**16 <= _MOST_LATE:
            return []
        gap, self._expected = number != self._expected, (number + 1) % 2**16
        self._broken |= gap or len(self._parts) > _MOST_PARTS
        # A frame ends with a marked packet or, from a sender that marks none, with its time.
        packets = self._finish() if ticks != self._ticks else []
        self._ticks = ticks
        self._broken |= gap  # what was lost may as well have been the start of this frame
        if payload := _payload(datagram):
            self.codec = self.codec or _codec_of(payload)
            if self.codec and not self._broken:
                self._parts += _annex_b(payload, self.codec)
        return packets + self._finish() if marked & 0x80 else packets

    def _finish(self) -> list[Packet]:
        parts, broken, lost = self._parts, self._broken, self._lost
        self._parts, self._broken = [], False
        if broken or not parts or not self.codec:
            self._lost |= broken
            return []
        self._lost = False
        return [Packet(self.codec, b"".join(parts), self._ticks / _TICKS_A_SECOND, lost)]
