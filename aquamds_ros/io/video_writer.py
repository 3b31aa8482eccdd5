"""Writes H.264 that browsers and editors play, with what the original said of itself."""

import math
import os
import re
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.files import partial_path
from aquamds_ros.io.colour import BT709, bt709_frame
from aquamds_ros.io.soundtrack import Soundtrack
from aquamds_ros.io.video import VideoReader

_TICK = Fraction(1, 90_000)
# Written in fragments, so that a crash leaves it playable. FFmpeg 7.1 can make an ordinary file of
# that when it closes.
_FRAGMENTS = "hybrid_fragmented" if av.library_versions["libavformat"] >= (61, 7) else "empty_moov"
# A fraction of the size that `ultrafast` gives, in about half the time of `veryfast`.
# B-frames would save little, and their rounding makes the colour pulse by half a level.
_ENCODING = {
    "preset": "superfast",
    "x264-params": "mbtree=1:rc-lookahead=10:partitions=none:weightp=0:bframes=0:scenecut=0",
    "g": "120",
}
_MOST_THREADS = 4
_LIMITED_RANGE = 1
_OF_THE_CONTAINER = ("major_brand", "minor_version", "compatible_brands", "encoder", "duration")
_APPLE = "com.apple.quicktime."
_TO_THE_SECOND = len("2021-03-04T05:06:07")


class VideoWriter:
    """The largest frame sets the size, made even by repeating an edge. Others are fitted in."""

    def __init__(
        self, path: Path, rate: Fraction, crf: int = 23, original: VideoReader | None = None
    ) -> None:
        self._path, self._rate, self._crf, self._original = path, rate, crf, original
        self._period = round(1 / rate / _TICK)
        self._open = ExitStack()
        self._sound: Soundtrack | None = None
        self._size: Size | None = None
        self._start, self._last, self._shift = 0.0, -1, 0

    def write(self, rgb: Bytes, time: float) -> None:
        size = size_of(rgb)
        if self._size is None:
            self._start = time
            self._begin(size)
        elif size[0] > self._size[0] or size[1] > self._size[1]:
            self._enlarge((max(size[0], self._size[0]), max(size[1], self._size[1])))
        ticks = round((time - self._start) / _TICK)
        if ticks + self._shift <= self._last:  # a looping or unstamped source
            self._shift = self._last + self._period - ticks
        self._encode(rgb, ticks + self._shift)

    def close(self) -> None:
        with self._open:
            if self._sound and self._original:
                end = self._start + float((self._last + self._period) * _TICK)
                # Sound often lasts a little longer than the frames.
                whole = self._original.finished and end >= self._original.timeline.time
                self._sound.copy_until(math.inf if whole else end)

    def _begin(self, size: Size) -> None:
        metadata = _metadata(self._original, self._start, self._rate) if self._original else {}
        # MP4 has places for the usual tags. Any of Apple's needs the other way to store them all.
        tags = "+use_metadata_tags" if any(key.startswith(_APPLE) for key in metadata) else ""
        options = {
            "movflags": f"frag_keyframe+delay_moov+{_FRAGMENTS}{tags}",
            "video_track_timescale": str(_TICK.denominator),
            "use_editlist": "1",
        }
        self._container = self._open.enter_context(
            av.open(f"file:{self._path}", "w", "mp4", container_options=options)
        )
        self._container.metadata.update(metadata)
        self._stream: Any = self._container.add_stream(
            "libx264", self._rate, {**_ENCODING, "crf": str(self._crf)}
        )
        codec, self._size = self._stream.codec_context, size
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.time_base, codec.color_range = _TICK, _LIMITED_RANGE
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.thread_type, codec.thread_count = "FRAME", min(os.cpu_count() or 1, _MOST_THREADS)
        if self._original:
            codec.sample_aspect_ratio = self._original.pixel_aspect
            self._sound = Soundtrack(self._original, self._container, self._start)
            self._open.callback(self._sound.close)
        self._open.callback(self._mux, None)

    def _enlarge(self, size: Size) -> None:
        """Players keep a file's first size, so the frames so far are encoded again."""
        self._open.close()
        smaller = self._path.replace(partial_path(self._path))
        self._begin(size)
        for time, rgb in VideoReader(smaller):
            if not isinstance(rgb, Exception):
                self._encode(rgb, round(time / _TICK))
        smaller.unlink()

    def _encode(self, rgb: Bytes, ticks: int) -> None:
        assert self._size
        frame = bt709_frame(_fitted(rgb, self._size))
        frame.pts, frame.time_base, self._last = ticks, _TICK, ticks
        self._mux(frame)
        if self._sound:
            self._sound.copy_until(self._start + float(ticks * _TICK))

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._period
            self._container.mux(packet)


def _fitted(rgb: Bytes, size: Size) -> Bytes:
    """Enlarged to `size`, between black bars if its shape differs, and with even sides."""
    if size_of(rgb) != size:
        factor = min(size[0] / rgb.shape[1], size[1] / rgb.shape[0])
        rgb = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
        x, y = size[0] - rgb.shape[1], size[1] - rgb.shape[0]
        rgb = cv2.copyMakeBorder(rgb, y // 2, y - y // 2, x // 2, x - x // 2, cv2.BORDER_CONSTANT)
    if size[0] % 2 or size[1] % 2:
        rgb = cv2.copyMakeBorder(rgb, 0, size[1] % 2, 0, size[0] % 2, cv2.BORDER_REPLICATE)
    return rgb


def _metadata(original: VideoReader, start: float, rate: Fraction) -> dict[str, str]:
    """The original's tags, with its date and timecode moved on to the first frame written."""
    tags = {
        key if key.startswith(_APPLE) else key.lower(): value  # Matroska's are in capitals
        for key, value in original.metadata.items()
        if key.lower() not in _OF_THE_CONTAINER
    }
    if place := tags.get(f"{_APPLE}location.ISO6709"):
        tags.setdefault("location", place)
    for key in ("creation_time", f"{_APPLE}creationdate"):
        with suppress(KeyError, ValueError):
            date = tags[key].partition(";")[0]  # FFmpeg joins a tag that is there twice
            began = datetime.fromisoformat(date[:_TO_THE_SECOND]) + timedelta(seconds=round(start))
            tags[key] = began.isoformat() + date[_TO_THE_SECOND:]
    timecode = tags.pop("timecode", "")
    if re.fullmatch(r"\d+:\d+:\d+[:;]\d+", timecode) and rate == original.rate:
        tags["timecode"] = later_timecode(timecode, round(start * rate), round(rate))
    return tags


def later_timecode(timecode: str, frames: int, rate: int) -> str:
    """SMPTE timecode. After `;`, numbers are dropped at each minute that is not a tenth."""
    hours, minutes, seconds, frame = map(int, re.split("[:;]", timecode))
    dropped, minutes = rate // 15 if ";" in timecode else 0, 60 * hours + minutes
    count = (60 * minutes + seconds) * rate + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * rate - dropped))
    seconds, frame = divmod(count, rate)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{';' if dropped else ':'}{frame:02}"
