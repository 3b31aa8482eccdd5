"""Video in and out, with each frame's own time."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import check_size, shrink

_TICK = Fraction(1, 90_000)
_BT601 = 6  # the colour space that OpenCV converts to; players would guess BT.709
# Written in fragments, so that a crash leaves it playable. FFmpeg 7.1 can make an ordinary file of
# that when it closes.
_FRAGMENTS = "hybrid_fragmented" if av.library_versions["libavformat"] >= (61, 7) else "empty_moov"


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # Through a file object, FFmpeg cannot take a name or a playlist for a URL.
            self._file = path.open("rb")
            self._container = av.open(
                self._file, "r", container_options={"protocol_whitelist": "none"}
            )
            self._stream = self._container.streams.video[0]
        except (av.FFmpegError, IndexError) as error:
            self._file.close()
            raise InputError(f"{path} is not a readable image, video or bag") from error
        with about(path):
            codec = self._stream.codec_context
            check_size(codec.width or 1, codec.height or 1)
        self.count = self._stream.frames or None
        rate = self._stream.average_rate or Fraction(30)
        self.rate = Fraction(rate.numerator, rate.denominator)  # PyAV has a type of its own
        self.loss = ""

    def __iter__(self) -> Iterator[tuple[float, Bytes | InputError]]:
        """Seconds from the first frame, and the upright frame or what is wrong with it."""
        first, time, packets = None, float(-1 / self.rate), 0
        try:
            for packet in self._container.demux(self._stream):
                packets += bool(packet.size)
                try:
                    decoded: Any = packet.decode()
                except av.FFmpegError as error:
                    fault = f"a frame after {time:.2f} s is damaged: {error.strerror}"
                    yield time, InputError(fault)
                    continue
                for frame in decoded:
                    first = frame.time if first is None else first
                    time = time + float(1 / self.rate) if frame.time is None else frame.time - first
                    rgb, turns = frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)
                    yield time, np.ascontiguousarray(np.rot90(rgb, turns))
            if self.count and packets < self.count - 1:
                self.loss = (
                    f"{self.path} is cut off: {self.count - packets} "
                    f"of {self.count} frames are lost"
                )
        except av.FFmpegError as error:
            self.loss = (
                f"{self.path} is damaged: everything after {time:.2f} s is lost ({error.strerror})"
            )
        finally:
            self._container.close()
            self._file.close()


class VideoWriter:
    """H.264 that browsers play. The first frame sets the size, made even by repeating an edge."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        options = {
            "movflags": f"frag_keyframe+{_FRAGMENTS}",
            "video_track_timescale": str(_TICK.denominator),
        }
        self._container = av.open(f"file:{path}", "w", "mp4", container_options=options)
        encoding = {"preset": "ultrafast", "crf": "21", "g": "60", "threads": "1"}
        self._stream: Any = self._container.add_stream("libx264", rate, encoding)
        self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.colorspace = _BT601
        self._period = round(1 / rate / _TICK)
        self._size: Size | None = None
        self._last, self._shift = -1, 0

    def write(self, rgb: Bytes, time: float) -> None:
        ticks = round(time / _TICK)
        if self._size is None:
            self._size, self._shift = size_of(rgb), -ticks
            codec = self._stream.codec_context
            codec.width, codec.height = (side + side % 2 for side in self._size)
        if ticks + self._shift <= self._last:  # a looping or unstamped source
            self._shift = self._last + self._period - ticks
        if size_of(rgb) != self._size:
            rgb = shrink(rgb, self._size)
        if self._size[0] % 2 or self._size[1] % 2:
            rgb = cv2.copyMakeBorder(
                rgb, 0, self._size[1] % 2, 0, self._size[0] % 2, cv2.BORDER_REPLICATE
            )
        planes: Bytes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = self._last = ticks + self._shift
        frame.time_base = _TICK
        self._mux(frame)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._period
            self._container.mux(packet)

    def close(self) -> None:
        try:
            self._mux(None)
        finally:
            self._container.close()
