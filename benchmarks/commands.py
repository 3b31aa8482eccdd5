"""Every command, as a user runs it, on a small and a large input."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros import Pipeline
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.io.calibration import read_camera
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.io.video_writer import VideoWriter
from aquamds_ros.ros import messages
from common import clip, parser, show

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.video import H264, LOOPBACK, coded, free_port, send_udp

# The peak is read from the process itself: a child's rusage starts from its parent's size.
RUN = """
import sys, time
from aquamds_ros.cli import main
status = main(sys.argv[1:])
print(open("/proc/self/status").read(), time.process_time())
sys.exit(status)
"""
RATE = 30


def timed(name, *words):
    """The CPU time is that of the command's own process, without any workers."""
    began = time.perf_counter()
    command = [sys.executable, "-c", RUN, *map(str, words)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    peak = int(re.search(r"VmHWM:\s*(\d+)", printed)[1]) / 1e3
    figures = [time.perf_counter() - began, float(printed.split()[-1]), peak]
    show(f"{name}: seconds, of CPU, peak MB", figures, 1)
    return printed[: printed.rindex("Name:")]


def full_hd(source, path, count):
    """Enlarged, with a sensor's grain and at a camera's bit rate, so that it is no easier."""
    grain = np.random.default_rng(0).normal(0, 2, (1080 + count, 1920, 1)).repeat(3, 2).astype("i2")
    with closing(VideoWriter(path, Fraction(RATE), crf=18)) as video:
        for index, rgb in enumerate(islice(clip(source), count)):
            large = cv2.resize(rgb, (1920, 1080), interpolation=cv2.INTER_CUBIC)
            video.write(cv2.add(large, grain[index : index + 1080], dtype=cv2.CV_8U), index / RATE)
    return path


def flicker(frames):
    """RMS, in levels, of a frame's mean colour from halfway between its neighbours'."""
    means = np.array([cv2.mean(rgb)[:3] for rgb in frames])
    return np.sqrt(np.mean((np.diff(means, 2, axis=0) / 2) ** 2))


def video(data, tmp):
    for name, count in (("reef", 270), ("batfish", 540)):
        source = full_hd(data / f"clips/{name}.mp4", tmp / f"{name}.mp4", count)
        title = f"run, {count / RATE:g} s at 1080p, enhanced only"
        timed(title, "run", source, "-o", tmp / name, "--outputs=enhanced")
        sizes = np.array([source.stat().st_size, (tmp / name / "enhanced.mp4").stat().st_size])
        show("  Mbit/s in, out", sizes * 8e-6 * RATE / count, 1)


def footage(data, tmp):
    pipeline = Pipeline(threads=1)
    for source in sorted((data / "clips").glob("*.mp4")):
        out = tmp / source.stem
        timed(f"run, {source.name}, enhanced only", "run", source, "-o", out, "--outputs=enhanced")
        show(
            "  size over the input's", (out / "enhanced.mp4").stat().st_size / source.stat().st_size
        )
        alone = (pipeline(rgb, full_resolution=False).enhanced for rgb in clip(source))
        kinds = clip(source), alone, clip(out / "enhanced.mp4")
        show("  flicker of the input, of single frames, of the video", list(map(flicker, kinds)), 2)


def h264_bag(path, folder, count):
    """The clip forth and back, so that the motion stays continuous."""
    frames, camera = list(clip(folder / "video.mp4")), read_camera(folder / "camera.yaml")
    order = (
        abs((index + len(frames) - 1) % (2 * len(frames) - 2) - len(frames) + 1)
        for index in range(count)
    )
    with closing(BagWriter(path)) as bag:
        for unit in coded((frames[index] for index in order), gop=RATE):
            head = messages.header(stamp := unit.index * 10**9 // RATE, "camera")
            fields = {"header": head, "format": "h264", "data": np.frombuffer(unit.data, np.uint8)}
            bag.write("/camera_info", stamp, messages.camera_info(head, camera))
            bag.write("/image", stamp + 1, spec_of("sensor_msgs/CompressedImage", **fields))
    return path


def replay(data, tmp):
    timed("run, one photo", "run", data / "measured/a00.jpg", "-o", tmp / "one")
    many = "run", data / "underwater/aquarium", "-o", tmp / "many"
    timed("run, 200 photos", *many)
    timed("  resumed, with nothing left", *many, "--resume")
    swim = data / "sequences/reef-swim"
    lens = "--calibration", swim / "camera.yaml"
    timed("run, 300 frames with motion", "run", swim / "video.mp4", "-o", tmp / "swim", *lens)
    for count in (100, 1000):
        bag = h264_bag(tmp / f"bag{count}", swim, count)
        timed(f"run, H.264 bag of {count} with motion", "run", bag, "-o", tmp / f"out{count}")


def _send(port, units):
    began = time.monotonic()
    for unit in units:
        time.sleep(max(0, began + unit.index / RATE - time.monotonic()))
        send_udp(port, unit)


def stream(data, tmp):
    """RTP on loopback, from this process. `run` joins at a keyframe, and records for a time."""
    swim, fish = data / "sequences/reef-swim", data / "clips/batfish.mp4"
    lens, enhanced = ("--calibration", swim / "camera.yaml"), ("--outputs=enhanced",)
    for name, source, size, seconds, options in (
        ("640 x 360 with motion", swim / "video.mp4", (640, 360), 6, lens),
        ("1080p, enhanced only", fish, (1920, 1080), 14, enhanced),
    ):
        frames = (cv2.resize(rgb, size) for rgb in islice(clip(source), (seconds + 4) * RATE))
        port, out = free_port(), tmp / source.stem
        sender = threading.Thread(target=_send, args=(port, coded(frames, gop=RATE, **H264)))
        sender.start()
        url = f"udp://{LOOPBACK}:{port}"
        timed(f"run, a stream of {name}", "run", url, "-o", out, f"--end={seconds}", *options)
        sender.join()
        written = json.loads((out / "summary.json").read_bytes())["frames"]
        show("  frames written, of", [written, seconds * RATE])


def adapt(data, tmp):
    """On a clip, with the lens that `map` finds in it; and on photos, with no lens."""
    reef, lens = data / "clips/reef.mp4", tmp / "map/camera.yaml"
    timed("map, 9 s at 720p", "map", reef, "-o", lens.parent)
    for name, footage, options in (
        ("9 s at 720p, in 3 minutes", reef, ("--minutes=3", "--calibration", lens)),
        ("246 photos, in 2 minutes", data / "underwater/med-rocks", ("--minutes=2",)),
    ):
        model = tmp / f"{footage.stem}.onnx"
        print(timed(f"adapt, {name}", "adapt", footage, "-o", model, *options))


def offline(data, tmp):
    for count in (30, 300):
        timed(
            f"simulate, {count} frames", "simulate", "-o", tmp / f"sim{count}", f"--frames={count}"
        )
        timed(
            "  in one process",
            "simulate",
            "-o",
            tmp / f"one{count}",
            f"--frames={count}",
            "--workers=1",
        )
        timed(f"eval, {count} frames", "eval", tmp / f"sim{count}")
    for folder in ("rgbd/geomar", "rgbd/nyu"):
        timed(
            f"synth --paper, {folder}",
            "synth",
            data / folder,
            "-o",
            tmp / "paper" / folder,
            "--paper",
        )
        timed(f"synth, {folder}", "synth", data / folder, "-o", tmp / "wide" / folder)
    for folder in ("underwater/urpc", "underwater/ruie"):
        timed(f"label, {folder}", "label", data / folder, "-o", tmp / folder, "--teacher=shipped")
        timed(f"select, {folder}", "select", tmp / folder)
    recipe = Path(__file__).parents[1] / "training/recipes/benchmark/depth_compact.yaml"
    for steps in (10, 100):
        timed(
            f"train, {steps} steps of 8",
            "train",
            recipe,
            "--data",
            data,
            "-o",
            tmp / f"run{steps}",
            f"--steps={steps}",
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (video, footage, replay, stream, adapt, offline)}
    options = parser(__doc__)
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    args = options.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args.data, Path(folder))
