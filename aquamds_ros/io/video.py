"""Reads a video file: upright frames with their own times, and what the file lacks."""

import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import check_size
from aquamds_ros.io.codecs import EightBits
from aquamds_ros.io.colour import rgb_of
from aquamds_ros.io.containers import is_whole
from aquamds_ros.io.images import turned

_NOT_FOOTAGE = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw text files as video
_REORDERING = 0.25  # seconds: a longer step back is a restart of the clock
_LONGEST_PAUSE = 10.0  # seconds: in a transport stream, a longer step ahead is one too
_FASTEST = 250  # frames a second that a timecode can count; each frame keeps its own time anyway
_SENSOR_FORMATS = ("gray16", "rgb48", "bgr48", "gbrp16")  # may hold 10 or 12 bits, unscaled


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """Through a file object, FFmpeg cannot take a name or a playlist for a URL."""
    options: dict[str, Any] = {"container_options": {"protocol_whitelist": "none"}}
    if int(av.__version__.partition(".")[0]) < 19:  # it refuses a title that is not UTF-8
        options["metadata_errors"] = "replace"
    with path.open("rb") as file, av.open(file, "r", **options) as container:
        yield container


class Timeline:
    """Turns a file's stamps into seconds from its first frame, which always rise.

    Stamps restart where recordings were joined. Each stretch then follows on from the last.
    """

    def __init__(self, period: float, may_jump: bool) -> None:
        self.shifts: list[float] = []  # for each stretch so far: what to add to its stamps
        self.time = -period
        self._period, self._longest = period, _LONGEST_PAUSE if may_jump else math.inf
        self._stamp = math.nan

    def restarts(self, before: float, stamp: float) -> bool:
        return stamp < before - _REORDERING or stamp > before + self._longest

    def __call__(self, stamp: float | None) -> float:
        following = self.time + self._period
        if stamp is not None:
            if not self.shifts or self.restarts(self._stamp, stamp):
                self.shifts.append(following - stamp)
            self._stamp = stamp
        time = following if stamp is None else stamp + self.shifts[-1]
        self.time = time if time > self.time else following
        return self.time


class VideoReader:
    def __init__(self, path: Path, bit_depth: int = 0) -> None:
        self.path, self._eight_bits = path, EightBits(bit_depth)
        with ExitStack() as opened:
            try:
                container = self._container = opened.enter_context(open_container(path))
            except av.FFmpegError as error:
                cause = " (it has no index: the recording was cut off)" if _is_mp4(path) else ""
                raise InputError(f"{path} is not a readable image, video or bag{cause}") from error
            streams = [s for s in container.streams.video if not _is_cover(s) and s.codec_context]
            if not streams or container.format.name in _NOT_FOOTAGE:
                raise InputError(f"{path} is not a readable image, video or bag: it has no video")
            stream = self._stream = streams[0]
            with about(path):
                check_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
            self._opened = opened.pop_all()
        self.count = stream.frames or None
        self.rate = _rate(stream)
        self.pixel_aspect = _fraction(stream.sample_aspect_ratio or 1)  # of the upright frames
        self.metadata = dict(container.metadata)
        for track in container.streams:  # a timecode has a track of its own
            if "timecode" in track.metadata:
                self.metadata.setdefault("timecode", track.metadata["timecode"])
        may_jump = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self.timeline = Timeline(float(1 / self.rate), may_jump)
        self.finished = False  # read to its end
        self.stopped = False  # set from any thread, to end the iteration
        self.losses: list[str] = []  # complete once the frames have been read
        if len(streams) > 1:
            self.losses.append(f"{path} has {len(streams)} video tracks; only the first was read")

    def __iter__(self) -> Iterator[tuple[float, Bytes | InputError]]:
        """Seconds from the first frame, and the upright frame or what is wrong with it."""
        orientation, concealed = None, False
        with self._opened:
            for frame in self._decoded():
                if isinstance(frame, InputError):
                    yield self.timeline.time, frame
                    continue
                time = self.timeline(frame.time)
                if orientation is None:
                    orientation = _orientation(frame)
                    self.pixel_aspect **= -1 if orientation[1] % 2 else 1
                if frame.is_corrupt and not concealed:
                    concealed = True
                    self.losses.append(f"{self.path} has damaged frames, first at {time:.2f} s")
                yield time, turned(self._rgb(frame), *orientation)

    def _decoded(self) -> Iterator[Any]:
        unreferenced: int | None = 0  # packets before the first keyframe
        try:
            for packet in self._container.demux(self._stream):
                if self.stopped:
                    return
                if unreferenced and packet.is_keyframe:
                    self.losses.append(
                        f"{self.path} begins between keyframes: its first {unreferenced} "
                        "frames cannot be decoded"
                    )
                frames = self._frames_of(packet)
                if unreferenced is not None:
                    decodes = any(isinstance(frame, av.VideoFrame) for frame in frames)
                    unreferenced = None if packet.is_keyframe or decodes else unreferenced + 1
                if unreferenced is None:
                    yield from frames
        except av.FFmpegError as error:
            self.losses.append(
                f"{self.path} is damaged: everything after {self.timeline.time:.2f} s "
                f"is lost ({error.strerror})"
            )
        else:
            if not is_whole(self.path, self._container.format.name):
                self.losses.append(
                    f"{self.path} is cut off or damaged: frames are lost, "
                    f"and the last is at {max(self.timeline.time, 0):.2f} s"
                )
        self.finished = True

    def _frames_of(self, packet: Any) -> list[Any]:
        try:
            return packet.decode()
        except av.FFmpegError as error:
            time = max(self.timeline.time, 0)
            return [
                InputError(f"{self.path}: a frame after {time:.2f} s is damaged: {error.strerror}")
            ]

    def _rgb(self, frame: av.VideoFrame) -> Bytes:
        if frame.format.name.startswith(_SENSOR_FORMATS):
            return self._eight_bits(frame.to_ndarray(format="rgb48le"))
        return rgb_of(frame, self._stream.codec_context.color_trc)


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)  # PyAV has a type of its own


def _rate(stream: Any) -> Fraction:
    """The nominal one, unless frames came at another. FFmpeg may give a clock's rate for either."""
    stated = (stream.guessed_rate, stream.average_rate)
    rates = [_fraction(rate) for rate in stated if rate and rate < _FASTEST] or [Fraction(30)]
    return rates[0] if abs(rates[0] / rates[-1] - 1) < 0.1 else rates[-1]


def _is_cover(stream: Any) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def _is_mp4(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp" and not is_whole(path, "mov")


def _orientation(frame: av.VideoFrame) -> tuple[bool, int]:
    """Whether to mirror, and then the quarter turns counter-clockwise, from the display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 0
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    mirrored = a * d < b * c
    angle = math.atan2(b, -a) if mirrored else math.atan2(-b, a)
    return mirrored, round(angle / (math.pi / 2))
