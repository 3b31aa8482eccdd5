"""The node at 30 Hz with motion, a DVL and every output, measured from another process.

The footage is sequences/reef-swim, played to and fro. The DVL's velocity comes from its poses.
"""

import argparse
import itertools
import shutil
import struct
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "test"))
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.calibration import read_camera
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.io.video import VideoReader
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.diagnostics import COUNTS
from aquamds_ros.ros.processor import INPUTS
from aquamds_ros.ros.sensors import TF
from aquamds_ros.scale.egomotion import Egomotion
from support.rig import Rig, message_class, to_message, until
from support.video import H264, LOOPBACK, coded, free_port, send_udp

SIZES = {"480": (640, 480), "720": (1280, 720), "1080": (1920, 1080)}
RATE, LEG = 30, 90  # frames a second, and frames each way
WARM_UP = 3  # seconds that are not counted
LAST = list(topics.TOPICS)[-1]
# From base_link to an optical frame that looks 45 degrees down.
MOUNT = Pose.from_rotation_vector((0, np.pi / 4, 0)) @ Pose.from_quaternion((-1, 1, -1, 1))


class Vehicle:
    """Sends the swim to a rig. Without marine_acoustic_msgs, odometry stands in for the DVL."""

    def __init__(self, folder, size, port=None):
        self.camera = read_camera(folder / "camera.yaml").resized(size)
        self.sensor = "dvl" if message_class(INPUTS["dvl"]) else "odometry"
        self._path, self._port, self._sent = np.loadtxt(folder / "poses.tum"), port, 0
        reader = itertools.islice(VideoReader(folder / "video.mp4"), LEG + 1)
        self._small = [frame[1] for frame in reader]
        if port:
            frames = (cv2.resize(self.frame(index), size) for index in range(2 * LEG))
            self._units = coded(frames, gop=RATE, **H264)
        else:
            head = messages.header(0, "")
            self._images = [
                to_message(messages.image(head, cv2.resize(rgb, size), "rgb8"))
                for rgb in self._small
            ]

    @staticmethod
    def _place(index):
        return LEG - abs(index % (2 * LEG) - LEG)

    def frame(self, index):
        return self._small[self._place(index)]

    def _pose(self, index):
        seconds = self._place(index) * 1001 / 30_000
        row = [np.interp(seconds, self._path[:, 0], column) for column in self._path.T]
        return Pose.from_quaternion(row[4:], row[1:4])

    def connect(self, rig):
        rig.send("camera_info", messages.camera_info(messages.header(0, "camera"), self.camera))
        rig.connect(self.sensor, INPUTS[self.sensor])
        if not self._port:
            rig.connect("image", topics.IMAGE)
        if message_class(TF):
            rig.latch((messages.header(0, "base_link"), "camera", (0, 0, 0), MOUNT.quaternion))

    def send_sensor(self, rig, index, head):
        """It sits at the camera, in the camera's own frame."""
        step = self._pose(index - 1).inverse() @ self._pose(index + 1)
        linear, angular = step.translation * RATE / 2, step.rotation_vector * RATE / 2
        if self.sensor == "dvl":
            lock = {"velocity_mode": 1, "num_good_beams": 4, "beam_velocities_valid": True}
            velocity = messages.vector(linear)
            spec = spec_of("marine_acoustic_msgs/Dvl", header=head, velocity=velocity, **lock)
        else:
            motion = Egomotion(self._pose(index), np.zeros(36), linear, angular, np.zeros(36))
            spec = messages.odometry(messages.in_frame(head, "odom"), "camera", motion)
        rig.send(self.sensor, spec)

    def send_frame(self, rig, index, head):
        if not self._port:
            image = self._images[self._place(index)]
            image.header = to_message(head)
            rig.publishers["image"].publish(image)
            return
        datagrams = []
        for datagram in self._units[index % len(self._units)].datagrams:
            if datagram[1] != 200:  # RTCP
                self._sent += 1
                counters = struct.pack(">HI", self._sent % 2**16, index * 90_000 // RATE)
                datagrams.append(datagram[:2] + counters + datagram[8:])
        send_udp(self._port, SimpleNamespace(datagrams=datagrams))


def ticks(seconds):
    """Each frame's index and stamp, as its time comes."""
    began = time.time_ns()
    for index in range(round(RATE * seconds)):
        stamp = began + index * 10**9 // RATE
        time.sleep(max(0, (stamp - time.time_ns()) * 1e-9))
        yield index, stamp


def megabytes(rig):
    """Resident, and that less what is shared: DDS's segments count as their pages are touched."""
    memory = rig.node_process.memory_info()
    return round(memory.rss / 1e6), round((memory.rss - memory.shared) / 1e6)


def counts(rig):
    return ", ".join(f"{key} {rig.value(key)}" for key in COUNTS)


def rate(folder, size, stream, seconds, listen):
    port = free_port() if stream else None
    vehicle, launch = Vehicle(folder, size, port), bool(shutil.which("ros2"))
    parameters = [f"camera.stream:=udp://{LOOPBACK}:{port}", "camera.frame_id:=camera"] * stream
    with Rig(*parameters, listen=listen, keep=1, launch=launch, raw=True) as rig:
        vehicle.connect(rig)
        for index, stamp in ticks(WARM_UP + seconds):
            if index == WARM_UP * RATE:
                first, used = stamp - 10**9 // RATE // 2, sum(rig.node_process.cpu_times()[:2])
            if index % 3 == 0:
                vehicle.send_sensor(rig, index, messages.header(stamp, "camera"))
            vehicle.send_frame(rig, index, messages.header(stamp, "camera"))
        used = sum(rig.node_process.cpu_times()[:2]) - used
        time.sleep(1.2)
        print(
            f"{size[0]} x {size[1]} {'H.264' if stream else 'rgb8'}, with {vehicle.sensor},"
            f" by {'ros2 launch' if launch else 'aquamds node'}: {RATE * seconds} frames sent"
        )
        print(f"  {'output':28}{'heard':>6}{'Hz':>6}  latency ms: median, p99")
        epoch, most = time.time() - time.monotonic(), 1
        for name in listen:
            heard = rig.arrivals[name].items()
            delays = [1e3 * (epoch + when - sent * 1e-9) for sent, when in heard if sent > first]
            median, worst = np.percentile(delays or [np.nan], (50, 99))
            print(
                f"  {name:28}{len(delays):6}{len(delays) / seconds:6.1f}{median:8.1f}{worst:8.1f}"
            )
            most = max(most, len(delays))
        print(f"  the node's CPU: {1e3 * used / most:.1f} ms a frame; {used / seconds:.2f} cores")
        print(f"  MB resident and private: {megabytes(rig)}; with the warm-up: {counts(rig)}")
        print(f"  {rig.statuses['motion'].message}; {rig.statuses['scale'].message}")


def soak(folder, minutes):
    """Each minute: bad frames, a failing back end, another size, a loop, and two silences."""
    vehicle, memory, shift = Vehicle(folder, SIZES["480"]), [], 0
    with Rig(listen=topics.TOPICS, faulty=True, keep=1, raw=True) as rig:
        vehicle.connect(rig)
        for index, stamp in ticks(60 * minutes):
            moment = index % (60 * RATE)
            shift += 20 * 10**9 * (moment == 900)
            head = messages.header(stamp - shift, "camera")
            if index % RATE == 0:
                memory.append(megabytes(rig))
            if index % 3 == 0 and not 1400 <= moment < 1550:
                vehicle.send_sensor(rig, index, head)
            if moment in (100, 200):
                image = messages.image(
                    head, vehicle.frame(index), "?" if moment == 100 else "rgb16"
                )
                rig.send("image", image)
            elif 300 <= moment < 320:  # the faulty node raises on red, and gives NaN on green
                colour = (255, 0, 0) if moment % 2 else (0, 255, 0)
                rig.send("image", messages.image(head, np.full((48, 64, 3), colour, "u1"), "rgb8"))
            elif 600 <= moment < 630:
                rgb = cv2.resize(vehicle.frame(index), (1280, 960))
                rig.send("image", messages.image(head, rgb, "rgb8"))
            elif not 1200 <= moment < 1290:
                vehicle.send_frame(rig, index, head)
        until(lambda: stamp - shift in rig.arrivals[LAST])
        for name, series in zip(("resident", "private"), np.array(memory).T, strict=True):
            series = series.reshape(minutes, 60)
            print(f"{name} MB in each minute: median {np.median(series, 1)}, most {series.max(1)}")
        print(f"{counts(rig)}, clouds {len(rig.arrivals['points'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="480, 720, 1080 or h264 (all)")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the real data's folder")
    parser.add_argument("--seconds", type=int, default=12, help="counted, for each case")
    parser.add_argument("--listen", nargs="+", default=list(topics.TOPICS), metavar="TOPIC")
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="inject faults for this long")
    args = parser.parse_args()
    swim = args.data / "sequences" / "reef-swim"
    if args.soak:
        soak(swim, args.soak)
    for case in args.cases or ([] if args.soak else [*SIZES, "h264"]):
        rate(swim, SIZES[case.replace("h264", "1080")], case == "h264", args.seconds, args.listen)
