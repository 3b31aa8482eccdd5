"""Carries a video's sound over into another file, in step with the frames."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Any

import av

from aquamds_ros.io.video import VideoReader, open_container

_MP3_RATES = (32000, 44100, 48000)
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
_AAC_BITS = 96_000  # a second, for each channel
_LEAD = 0.05  # seconds of sound before the first frame, from which a decoder starts up
_GAP = 0.03  # seconds by which sound that is encoded anew may stray from its stamps


def _fits_mp4(codec: Any) -> bool:
    """As it is, and for every player. The rest becomes AAC."""
    if codec.name.startswith("mp3"):
        return codec.sample_rate in _MP3_RATES
    # AAC from a transport stream has its set-up in each packet, where MP4 cannot have it.
    return codec.name in ("aac", "alac") and bool(codec.extradata)


class _Track:
    """One audio stream of the copy."""

    def __init__(self, source: Any, target: Any) -> None:
        codec = source.codec_context
        self._copied = _fits_mp4(codec)
        if self._copied:
            self._stream = target.add_stream_from_template(source)
        else:
            rate = codec.sample_rate if codec.sample_rate in _AAC_RATES else 48_000
            layout = "mono" if codec.channels == 1 else "stereo"
            self._stream = target.add_stream("aac", rate, layout=layout)
            self._stream.codec_context.bit_rate = _AAC_BITS * min(codec.channels, 2)
        self._stream.metadata.update(
            {key: value for key, value in source.metadata.items() if key in ("language", "title")}
        )
        self._target = target
        self.stretch, self.stamp = 0, math.nan  # where the source has got to
        self._written = -math.inf

    def write(self, packet: Any, time: float) -> None:
        if not self._copied:
            with suppress(av.FFmpegError, ValueError):  # damaged sound must not cost the frames
                for frame in packet.decode():
                    self._encode(frame, time)
                    time += frame.samples / frame.sample_rate
        elif time > self._written + 1e-3:  # joined recordings may overlap
            packet.pts = packet.dts = round(time / packet.time_base)
            packet.stream, self._written = self._stream, time
            self._target.mux(packet)

    def _encode(self, frame: Any, time: float) -> None:
        if time < self._written - _GAP:
            return
        # Stamps are rounded, and the encoder wants each frame exactly where the last one ended.
        time = self._written if time < self._written + _GAP else time
        frame.time_base = Fraction(1, frame.sample_rate)
        frame.pts = round(time * frame.sample_rate)
        self._written = time + frame.samples / frame.sample_rate
        self._target.mux(self._stream.encode(frame))

    def flush(self) -> None:
        if not self._copied:
            self._target.mux(self._stream.encode(None))


class Soundtrack:
    """Reads the file a second time, for its sound alone. `start` becomes the copy's time 0."""

    def __init__(self, original: VideoReader, target: Any, start: float) -> None:
        self._timeline, self._start = original.timeline, start
        self._open = ExitStack()
        source = self._open.enter_context(open_container(original.path))
        streams = [s for s in source.streams.audio if s.codec_context and s.codec_context.channels]
        self._tracks = {stream.index: _Track(stream, target) for stream in streams}
        self._packets = self._read(source, streams) if streams else iter(())
        self._next = next(self._packets, None)

    def _read(self, source: Any, streams: list[Any]) -> Iterator[tuple[_Track, Any]]:
        with suppress(av.FFmpegError):  # the frames' reader reports damage
            for packet in source.demux(streams):
                if packet.size and packet.pts is not None:
                    track = self._tracks[packet.stream.index]
                    stamp = float(packet.pts * packet.time_base)
                    track.stretch += self._timeline.restarts(track.stamp, stamp)
                    track.stamp = stamp
                    yield track, packet

    def copy_until(self, time: float) -> None:
        """`time` is on the original's timeline."""
        shifts = self._timeline.shifts or [0.0]
        while self._next:
            track, packet = self._next
            if track.stretch >= len(shifts) or track.stamp + shifts[track.stretch] >= time:
                return
            if (at := track.stamp + shifts[track.stretch] - self._start) > -_LEAD:
                track.write(packet, at)
            self._next = next(self._packets, None)

    def close(self) -> None:
        with self._open:
            for track in self._tracks.values():
                track.flush()
