"""H.264 and H.265, one access unit at a time, as messages and network streams carry them."""

import re
from typing import Any, NamedTuple

from aquamds_ros.io.h264 import nal_headers

# Senders name the codec or their encoder: h264, libx264, h264_nvenc, h265, hevc_vaapi.
_CODECS = {"h264": re.compile(r"[hx]\.?264"), "hevc": re.compile(r"[hx]\.?265|hevc")}


class Packet(NamedTuple):
    codec: str  # FFmpeg's name
    data: bytes  # one frame, in Annex B form
    tag: Any  # comes back with its frame, which may be some packets later
    follows_loss: bool = False


def codec_named(description: str) -> str | None:
    return next((name for name, like in _CODECS.items() if like.search(description.lower())), None)


def has_slice(packet: Packet) -> bool:
    if packet.codec not in _CODECS:
        return True
    if packet.codec == "hevc":
        return any(not header[0] & 0x40 for header in nal_headers(packet.data))
    return any(1 <= header[0] & 0x1F <= 5 for header in nal_headers(packet.data))
