"""Every command, as a user runs it, on a small and a large input."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from aquamds_ros import Camera, Pipeline
from aquamds_ros.core.arrays import size_of
from aquamds_ros.io.bags.writer import BagWriter
from aquamds_ros.ros import messages
from aquamds_synthesis.demo import DIVE
from common import clip, parser, show

# The peak is read from the process itself: a child's rusage starts from its parent's size.
RUN = """
import re, sys
from aquamds_ros.cli import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def timed(name, *words):
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", RUN, *map(str, words)], check=True, capture_output=True, text=True
    )
    show(
        f"{name}: seconds, peak MB",
        [time.perf_counter() - began, int(done.stdout.split()[-1]) / 1e3],
        1,
    )


def against_pipeline(name, source, out, *options):
    timed(name, "run", source, "-o", out, "--overwrite", *options)
    pipeline, images = (
        Pipeline(threads=1),
        list(islice(clip(source if source.is_file() else DIVE), 60)),
    )
    began = time.perf_counter()
    for rgb in images:
        pipeline(rgb)
    ours, alone = (
        json.loads((out / "summary.json").read_text())["frames_per_second"],
        len(images) / (time.perf_counter() - began),
    )
    show("  frames a second, Pipeline's, share", [ours, alone, ours / alone], 2)


def long_bag(path, count):
    with closing(BagWriter(path)) as bag:
        for index, rgb in enumerate(islice(cycle(clip(DIVE)), count)):
            head = messages.header(index * 10**8, "camera")
            bag.write(
                "/camera_info",
                index * 10**8,
                messages.camera_info(head, Camera.from_field_of_view(*size_of(rgb))),
            )
            bag.write("/image", index * 10**8, messages.image(head, rgb, "rgb8"))
    return path


def runtime(data, tmp):
    timed("run, one image", "run", data / "measured/a00.jpg", "-o", tmp / "one")
    timed("run, 200 images", "run", data / "underwater/aquarium", "-o", tmp / "many")
    against_pipeline("run, 720p video", data / "clips/reef.mp4", tmp / "video")
    against_pipeline(
        "run, 720p video, enhanced only",
        data / "clips/reef.mp4",
        tmp / "video",
        "--outputs=enhanced",
    )
    for count in (100, 1000):
        against_pipeline(f"run, bag of {count}", long_bag(tmp / f"bag{count}", count), tmp / "bag")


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
    options = parser(__doc__)
    options.add_argument(
        "--only", choices=("runtime", "offline"), nargs="+", default=("runtime", "offline")
    )
    args = options.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            {"runtime": runtime, "offline": offline}[name](args.data, Path(folder))
