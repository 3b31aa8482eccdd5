"""Coded video, and senders of it on loopback. FFmpeg does the coding and the RTP packing."""

import base64
import re
import socket
import threading
import time
from contextlib import suppress
from fractions import Fraction
from types import SimpleNamespace

import av

LOOPBACK = "127.0.0.1"
# As a BlueROV2's camera sends: 10 Mbit/s.
H264 = {"preset": "superfast", "b": "10M", "maxrate": "10M", "bufsize": "5M"}
_ENCODERS = {"h264": "libx264", "hevc": "libx265"}


def coded(frames, codec="h264", gop=10, reordered=False, **more):
    """For each frame, in coding order: its index, its bytes, and its RTP datagrams."""
    written, result = [], []
    sink = SimpleNamespace(write=lambda data: written.append(bytes(data)))
    options = {"preset": "ultrafast", "g": str(gop), "threads": "1", **more}
    options |= {"bf": "2"} if reordered else {"tune": "zerolatency"}
    if codec == "hevc":
        options["x265-params"] = "log-level=none:repeat-headers=1:pools=none:open-gop=0"
    with av.open(sink, "w", "rtp", container_options={"packetsize": "1200"}) as container:
        stream = container.add_stream(_ENCODERS[codec], 30, options)

        def send(frame):
            for packet in stream.encode(frame):
                index, data = round(packet.pts * packet.time_base * 30), bytes(packet)
                container.mux(packet)
                result.append(SimpleNamespace(index=index, data=data, datagrams=written[:]))
                written.clear()

        for index, rgb in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = rgb.shape[:2]
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = index, Fraction(1, 30)
            send(frame)
        send(None)
    return result


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def send_udp(port, unit, seconds=None):
    """`seconds` replaces the time that the unit was coded with."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for datagram in unit.datagrams:
            if seconds is not None:
                datagram = datagram[:4] + round(seconds * 90_000).to_bytes(4, "big") + datagram[8:]
            sender.sendto(datagram, (LOOPBACK, port))


class RtspServer:
    """Plays H.264 units to each client over TCP at 30 Hz, then hangs up."""

    def __init__(self, units):
        self._units, self.sessions = units, 0
        self._socket = socket.create_server((LOOPBACK, 0))
        self.url = f"rtsp://{LOOPBACK}:{self._socket.getsockname()[1]}/video"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                with client, suppress(OSError):
                    self._session(client)

    def _session(self, client):
        sets = re.split(b"\0?\0\0\1", self._units[0].data)[1:3]
        sdp = (
            f"v=0\r\no=- 0 0 IN IP4 {LOOPBACK}\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
            "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1;sprop-parameter-sets="
            f"{b','.join(map(base64.b64encode, sets)).decode()}\r\na=control:track\r\n"
        )
        method = ""
        while method != "PLAY":
            if not (request := client.recv(4096).decode()):
                return
            method, number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
            rest = {
                "DESCRIBE": f"Content-Length: {len(sdp)}\r\n\r\n{sdp}",
                "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1\r\n\r\n",
            }.get(method, "\r\n")
            client.sendall(f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\n{rest}".encode())
        self.sessions += 1
        for unit in self._units:
            for datagram in unit.datagrams:
                client.sendall(b"$\0" + len(datagram).to_bytes(2, "big") + datagram)
            time.sleep(1 / 30)

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        self._thread.join()
