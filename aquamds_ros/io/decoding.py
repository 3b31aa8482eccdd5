"""Decodes video packets to whole frames, from a recording or live."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import av

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.images import MAX_PIXELS
from aquamds_ros.io.h264 import FrameNumbers, nal_headers
from aquamds_ros.io.packets import Packet, has_slice

_MOST_REORDERED = 64  # packets between one's going in and its frame's coming out
_MOST_HELD = 2**16  # bytes of parameter sets that wait for their frame
_STALE = 0.5  # seconds for which a live packet may wait for the decoder

Decoded = tuple[Any, av.VideoFrame]  # a packet's tag, and its frame


class PacketDecoder:
    """Gives whole frames only: at the start, and after a loss, it waits for a keyframe.

    A concealed frame looks plausible, but its blocks move falsely, and depth would follow them.
    """

    def __init__(self) -> None:
        self.running = False  # false while it waits for a keyframe
        self._context: Any = None
        self._codec, self._held = "", b""
        self._numbers = FrameNumbers()
        self._tags: dict[int, Any] = {}
        self._packets = self._frames = 0

    @property
    def undecoded(self) -> int:
        """Frames that went in and have not come out."""
        return self._packets - self._frames

    def decode(self, packet: Packet) -> list[Decoded]:
        """Raises InputError for damage that interrupts the video."""
        if packet.codec != self._codec:
            self._open(packet.codec)
        if packet.follows_loss:
            self.interrupt()
        if not has_slice(packet):
            if not any(nal_headers(packet.data)):
                raise InputError(f"a packet is not {packet.codec} video with start codes (Annex B)")
            self._held = (self._held + packet.data)[-_MOST_HELD:]
            return []
        data, self._held = self._held + packet.data, b""
        if packet.codec == "h264" and self._numbers.skips(data):
            self.interrupt()
        coded = av.Packet(data)
        coded.pts = self._packets
        self._tags[self._packets] = packet.tag
        self._tags.pop(self._packets - _MOST_REORDERED, None)
        self._packets += 1
        return self._decode(coded)

    def flush(self) -> list[Decoded]:
        """The frames that were held back for reordering."""
        frames = self._decode(None) if self._context else []
        self.interrupt()
        return frames

    def interrupt(self) -> None:
        """Forget the frames so far, since some that follow them are lost."""
        self.running = False
        if self._context:
            self._context.flush_buffers()

    def _open(self, codec: str) -> None:
        self._context = av.CodecContext.create(codec, "r")
        self._context.thread_count = 1  # each further frame thread would add a frame of delay
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec, self.running = codec, False

    def _decode(self, coded: av.Packet | None) -> list[Decoded]:
        try:
            frames = self._context.decode(coded)
            damaged = any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            frames, damaged = [], True
        if damaged:
            was_running = self.running
            self.interrupt()
            if was_running:
                raise InputError(f"the {self._codec} video is damaged until its next keyframe")
            return []
        whole = []
        for frame in frames:
            # The H.264 decoder keeps silent until it has recovered. Before FFmpeg 7.1, the H.265
            # one fills in what it lacks with grey.
            self.running |= frame.key_frame or self._codec != "hevc"
            if self.running and frame.pts in self._tags:
                whole.append((self._tags.pop(frame.pts), frame))
        self._frames += len(whole)
        return whole


class LiveDecoder:
    """Decodes on a thread of its own. When that falls behind, it skips to the next keyframe."""

    def __init__(
        self, on_frame: Callable[[Any, av.VideoFrame], None], on_fault: Callable[[str], None]
    ) -> None:
        self._on_frame, self._on_fault = on_frame, on_fault
        self._decoder = PacketDecoder()
        self._queue: SimpleQueue[tuple[Packet, float] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="aquamds decoder", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._decoder.running

    @property
    def behind(self) -> bool:
        """Whether newer frames wait, so that work on this one would only hold them up."""
        return self._queue.qsize() > 1

    def put(self, packet: Packet) -> None:
        self._queue.put((packet, time.monotonic()))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        skipping = False
        for packet, arrival in iter(self._queue.get, None):
            if skipping or time.monotonic() - arrival > _STALE:
                skipping = not self._queue.empty()
                self._decoder.interrupt()
                self._on_fault("video arrives faster than it is decoded")
                continue
            was_running = self._decoder.running
            try:
                for tag, frame in self._decoder.decode(packet):
                    self._on_frame(tag, frame)
            except InputError as error:
                self._on_fault(str(error))
                continue
            if was_running and not self._decoder.running:
                self._on_fault("video packets were lost")
