"""H.264 and H.265 in messages and streams, with losses."""

import threading
import time
from contextlib import closing, suppress
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros.core.errors import InputError
from aquamds_ros.io import decoding
from aquamds_ros.io.decoding import LiveDecoder, PacketDecoder
from aquamds_ros.io.packets import Packet
from aquamds_ros.io.rtp import Depacketiser
from aquamds_ros.io.stream import StreamReader, _ArrivalClock
from aquamds_ros.ros.camera_input import CameraDecoder
from support.video import LOOPBACK, RtspServer, coded, free_port, send_udp

PANORAMA = cv2.resize(np.random.default_rng(0).integers(0, 255, (15, 40, 3), np.uint8), (320, 120))
FRAMES = [np.ascontiguousarray(PANORAMA[:, 4 * index :][:, :160]) for index in range(30)]
CODECS = pytest.mark.parametrize("codec", ["h264", "hevc"])
KINDS = {
    "CompressedImage": lambda head, name: {"header": head, "format": name},
    "CompressedVideo": lambda head, name: {"timestamp": head.stamp, "frame_id": "", "format": name},
    "FFMPEGPacket": lambda head, name: {"header": head, "encoding": name, "pts": 0},
}


@cache
def video(codec="h264", **options):
    return coded(FRAMES, codec, crf="16", **options)


def index_of(rgb):
    """Which frame this is. It must be a clean one."""
    errors = [cv2.absdiff(rgb, frame).mean() for frame in FRAMES]
    assert min(errors) < 6
    return int(np.argmin(errors))


def decoded(units, name="h264", kind="CompressedImage"):
    decoder, frames = CameraDecoder(), []
    for unit in units:
        fields = KINDS[kind](SimpleNamespace(stamp=unit.index, frame_id=""), name)
        frames += decoder.decode(SimpleNamespace(data=np.frombuffer(unit.data, np.uint8), **fields))
    frames += decoder.flush()
    assert all(index_of(frame.rgb()) == frame.header.stamp for frame in frames)
    return [frame.header.stamp for frame in frames], decoder.undecoded


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize(
    ("kind", "codec", "name"),
    [
        ("CompressedImage", "h264", "H264"),
        ("CompressedVideo", "hevc", "h265"),
        ("FFMPEGPacket", "h264", "libx264"),
        ("FFMPEGPacket", "hevc", "hevc;yuv420p;bgr8;bgr8"),
    ],
)
def test_each_frame_comes_in_order_with_its_own_stamp(kind, codec, name, reordered):
    assert decoded(video(codec, reordered=reordered), name, kind) == (list(range(30)), 0)


@CODECS
def test_joining_mid_stream_and_a_lost_message_wait_for_a_keyframe(codec):
    units = video(codec)
    assert decoded(units[3:13] + units[14:], codec) == ([10, 11, 12, *range(20, 30)], 13)


def test_a_stream_with_intra_refresh_recovers_with_no_keyframe():
    units = video(**{"intra-refresh": "1"})
    stamps, _ = decoded(units[:3] + units[4:])
    assert stamps[:3] == [0, 1, 2] and stamps[3] > 10 and stamps[-1] == 29


def test_parameter_sets_may_come_in_a_message_of_their_own():
    units = []
    for unit in video():
        cut = max(unit.data.find(b"\0\0\1\x65"), 0)
        parts = [unit.data[:cut], unit.data[cut:]]
        units += [SimpleNamespace(index=unit.index, data=part) for part in parts if part]
    assert decoded(units) == (list(range(30)), 0)


def test_what_cannot_be_decoded_is_named():
    first, second = video()[:2]
    with pytest.raises(InputError, match="damaged until its next keyframe"):
        decoded([first, SimpleNamespace(index=1, data=second.data[: len(second.data) // 2])])
    with pytest.raises(InputError, match="Annex B"):
        decoded([SimpleNamespace(index=0, data=b"\xff" * 50)])
    with pytest.raises(InputError, match="'av1', not H"):
        decoded([first], "av1", "CompressedVideo")


@CODECS
@given(lost=st.sets(st.integers(0, 45), max_size=3), twice=st.integers(0, 45))
def test_lost_datagrams_never_give_a_damaged_frame(codec, lost, twice):
    sent = [(unit.index, one) for unit in video(codec) for one in unit.datagrams if one[1] != 200]
    units, decoder, shown = Depacketiser(), PacketDecoder(), []
    for number, (_, datagram) in enumerate(sent):
        for _ in range((number not in lost) * (1 + (number == twice))):
            for packet in units.add(datagram):
                shown += [frame for _, frame in decoder.decode(packet)]
    harmed = {index for number, (index, _) in enumerate(sent) if number in lost}
    possible = {i for i in range(30) if not harmed & set(range(i // 10 * 10, i + 1))}
    # A loss just before a keyframe cannot be told from the loss of its first packet.
    certain = {i for i in possible if i // 10 * 10 - 1 not in harmed}
    assert certain <= {index_of(frame.to_ndarray(format="rgb24")) for frame in shown} <= possible


@given(st.lists(st.binary(max_size=30), max_size=5))
def test_stray_datagrams_do_not_stop_the_video_that_follows(strays):
    units, decoder, shown = Depacketiser(), PacketDecoder(), []
    for datagram in [*(b"\x80" + one for one in strays), *strays, *video()[0].datagrams]:
        with suppress(InputError):
            shown += [one for packet in units.add(datagram) for one in decoder.decode(packet)]
    assert len(shown) == 1


def test_stamps_lose_the_networks_jitter_and_survive_a_restart():
    clock, delays = _ArrivalClock(), np.random.default_rng(0).exponential(0.01, 200)
    stamps = [clock(i % 100 / 30, 50 + i / 30 + delay) for i, delay in enumerate(delays)]
    errors = np.array(stamps) - 50 - np.arange(200) / 30
    assert (np.diff(stamps) > 0).all()
    assert np.abs(errors[20:100]).max() < 0.003 and np.abs(errors[120:]).max() < 0.003


def test_a_decoder_that_falls_behind_skips_to_a_keyframe(monkeypatch):
    now, shown, faults, go_on = [0.0], [], [], threading.Event()
    monkeypatch.setattr(decoding, "time", SimpleNamespace(monotonic=lambda: now[0]))
    decoder = LiveDecoder(lambda tag, _: (shown.append(tag), go_on.wait()), faults.append)
    for unit in video()[:15]:
        decoder.put(Packet("h264", unit.data, unit.index))
    while not shown:
        time.sleep(0.01)
    now[0] = 5.0
    go_on.set()
    while len(faults) < 14:
        time.sleep(0.01)
    for unit in video()[15:]:
        decoder.put(Packet("h264", unit.data, unit.index))
    decoder.close()
    assert shown == [0, *range(20, 30)] and "faster than it is decoded" in faults[0]


def test_a_udp_stream_is_joined_and_followed_through_a_restart_with_another_codec():
    port, sent, seen = free_port(), [], []
    reader = StreamReader(f"udp://{LOOPBACK}:{port}")

    def send():
        for codec in ("h264", "hevc"):
            while codec not in seen and not done.is_set():
                for unit in video(codec)[5:]:
                    sent.append(codec)
                    send_udp(port, unit)
                    time.sleep(0.02)
        reader.close()

    done, sender, times = threading.Event(), threading.Thread(target=send), []
    sender.start()
    try:
        for seconds, rgb in reader:
            if not isinstance(rgb, InputError) and index_of(rgb) in range(10, 20):
                seen.append(sent[-1])
                times.append(seconds)
    finally:
        done.set()
        sender.join()
    assert set(seen) == {"h264", "hevc"} and times == sorted(times)


def test_an_rtsp_stream_is_reconnected():
    with closing(RtspServer(video()[:10])) as server:
        reader, sessions = StreamReader(server.url), set()
        for _, rgb in reader:
            if not isinstance(rgb, InputError) and index_of(rgb) < 10:
                sessions.add(server.sessions)
            if len(sessions) == 2:
                reader.close()
    assert len(sessions) == 2


def test_a_stream_that_cannot_be_had_is_named_without_its_password():
    with closing(RtspServer([])) as server:
        url = server.url.replace("//", "//pilot:secret@")
    with pytest.raises(InputError, match=f"^{server.url}: Connection refused"):
        list(StreamReader(url))
    with pytest.raises(InputError, match="no video came"):
        list(StreamReader(f"udp://{LOOPBACK}:{free_port()}", patience=0.1))
    with pytest.raises(InputError, match="needs a port"):
        StreamReader(f"udp://{LOOPBACK}")
