"""Live video by URL: RTP over UDP, and RTSP."""

import math
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from urllib.parse import urlsplit

import av

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.colour import rgb_of
from aquamds_ros.io.decoding import LiveDecoder
from aquamds_ros.io.packets import Packet
from aquamds_ros.io.rtp import Depacketiser

_UDP, _RTSP = ("udp", "rtp", "udp265"), ("rtsp", "rtsps")  # udp265 is BlueOS's name
_RECEIVE_BUFFER = 2**22  # bytes: a keyframe comes in one burst
_POLL = 0.2  # seconds between looks at whether to stop
_RETRY = 0.5  # seconds between attempts to connect
_RTSP_TIMEOUT = 3.0  # seconds of silence before the connection is made anew
# TCP loses nothing. The codec is in the session's description, so nothing need be probed.
_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "probesize": "32"}
_CLOCK_DRIFT = 1e-3  # the most by which the sender's clock is taken to run slow
_CLOCK_JUMP = 1.0  # seconds
PATIENCE = 10.0  # seconds with no frame, after which a StreamReader ends


def is_stream(text: str) -> bool:
    scheme, separator, _ = text.partition("://")
    return bool(separator) and scheme.lower() in _UDP + _RTSP


def check_url(url: str) -> str:
    """The URL as it may be shown: without its user and password."""
    if not is_stream(url):
        raise InputError("a stream must be udp://ADDRESS:PORT or rtsp://HOST/PATH")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError as error:
        raise InputError("the stream's URL has a bad address or port") from error
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    if parts.scheme in _UDP and not port:
        raise InputError(f"{shown} needs a port, as in udp://0.0.0.0:5600")
    return shown


class _ArrivalClock:
    """Moves the sender's times onto ours by the least delay seen, which removes the jitter."""

    def __init__(self) -> None:
        self._offset, self._sent = math.inf, math.nan

    def __call__(self, sent: float, arrival: float) -> float:
        delay = arrival - sent
        if sent == self._sent or abs(delay - self._offset) > _CLOCK_JUMP:
            self._offset = delay
        else:
            self._offset = min(delay, self._offset + _CLOCK_DRIFT * abs(sent - self._sent))
        self._sent = sent
        return sent + self._offset


class Stream:
    """Receives on a thread of its own, and reconnects until it is closed.

    Each packet's tag is its frame's time on `time.monotonic`'s clock.
    """

    def __init__(self, url: str, on_packet: Callable[[Packet], None]) -> None:
        self.name = check_url(url)
        self.fault = ""  # why there is no video, where more is known than that none comes
        self.refused = False  # the last attempt to listen or connect failed
        self._url, self._on_packet = url, on_packet
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._work, name="aquamds stream", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _work(self) -> None:
        receive = self._rtsp if urlsplit(self._url).scheme in _RTSP else self._udp
        while not self._closed.is_set():
            clock = _ArrivalClock()
            try:
                for packet in receive():
                    self.fault, self.refused = "", False
                    self._on_packet(packet._replace(tag=clock(packet.tag, time.monotonic())))
            except (OSError, av.FFmpegError, InputError) as error:
                # FFmpeg's whole message would repeat the URL, with its password.
                self.fault = f"{self.name}: {getattr(error, 'strerror', None) or error}"
                self.refused = True
            self._closed.wait(_RETRY)

    def _udp(self) -> Iterator[Packet]:
        address, units = urlsplit(self._url), Depacketiser()
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
            listener.bind((address.hostname or "", address.port))
            # `settimeout` would poll first, and so wait twice a datagram for the interpreter lock.
            timeout = struct.pack("ll", 0, round(_POLL * 1e6))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
            self.fault, self.refused = "", False
            while not self._closed.is_set():
                try:
                    yield from units.add(listener.recv(2**16))
                except BlockingIOError:
                    continue
                except InputError as error:
                    self.fault = f"{self.name}: {error}"
                else:
                    if not units.codec:
                        self.fault = f"{self.name}: RTP arrives, but no H.264 or H.265 keyframe"

    def _rtsp(self) -> Iterator[Packet]:
        with av.open(
            self._url, "r", "rtsp", container_options=_RTSP_OPTIONS, timeout=_RTSP_TIMEOUT
        ) as session:
            if not session.streams.video or not session.streams.video[0].codec_context:
                raise InputError("it has no video that can be decoded")
            video = session.streams.video[0]
            codec, lead = video.codec_context.name, video.codec_context.extradata or b""
            first = True
            for coded in session.demux(video):
                if self._closed.is_set():
                    return
                if coded.size:
                    sent = float((coded.pts or 0) * (video.time_base or 0))
                    yield Packet(codec, lead + bytes(coded), sent, first or coded.is_corrupt)
                    first, lead = False, b""


class StreamReader:
    """A stream as a sequence of frames. One that is not taken before the next comes is dropped."""

    count = None
    rate = Fraction(30)  # only a hint to video players; each frame keeps its own time

    def __init__(self, url: str, patience: float = PATIENCE) -> None:
        check_url(url)
        self._url, self._patience = url, patience
        self._changed = threading.Condition()
        self._newest: tuple[float, av.VideoFrame] | None = None
        self._fault, self._dropped, self._closed = "", 0, False

    @property
    def loss(self) -> str:
        return f"{self._dropped} frames came too fast, and were dropped" if self._dropped else ""

    def close(self) -> None:
        """Ends the iteration, from any thread."""
        self._closed = True

    def __iter__(self) -> Iterator[tuple[float, Bytes | InputError]]:
        """Seconds from the first frame, and the frame or what interrupted the video."""
        decoder = LiveDecoder(self._keep_frame, self._keep_fault)
        stream = Stream(self._url, decoder.put)
        first, seconds, heard = None, 0.0, time.monotonic()
        try:
            while not self._closed:
                with self._changed:
                    self._changed.wait_for(lambda: self._newest, _POLL)
                    newest, fault, self._newest, self._fault = self._newest, self._fault, None, ""
                if fault:
                    yield seconds, InputError(f"{stream.name} after {seconds:.2f} s: {fault}")
                if newest:
                    first = newest[0] if first is None else first
                    seconds = newest[0] - first
                    yield seconds, rgb_of(newest[1])
                    heard = time.monotonic()
                elif time.monotonic() - heard > self._patience or (
                    first is None and stream.refused
                ):
                    if first is None:
                        silence = f"{stream.name}: no video came in {self._patience:g} s"
                        raise InputError(stream.fault or silence)
                    return
        finally:
            stream.close()
            decoder.close()

    def _keep_frame(self, seconds: float, frame: av.VideoFrame) -> None:
        with self._changed:
            self._dropped += self._newest is not None
            self._newest = seconds, frame
            self._changed.notify()

    def _keep_fault(self, fault: str) -> None:
        with self._changed:
            self._fault = fault
