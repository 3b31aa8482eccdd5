"""Both pipelines against the yardstick, Depth Anything V2 Small at 518 x 686, on one thread."""

import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros import Camera, Pipeline, VideoPipeline
from aquamds_ros.inference.onnx_runtime import open_session
from aquamds_ros.io.calibration import read_camera
from common import clip, parser, show

YARDSTICK_INPUT = (1, 3, 518, 686)
CLIPS = ("sequences/reef-swim/video.mp4", "clips/reef.mp4", "clips/batfish.mp4")
SIZES = ((640, 480), (1920, 1080))
FRAMES, WARM_UP, RATE = 150, 6, 30
OUTPUTS = ("enhanced", "relative_depth", "normals", "confidence", "open_water")


def yardstick():
    """With random weights, which take the same time."""
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    return DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval()


def exported(path):
    if not path.exists():
        import torch

        pixels = torch.rand(YARDSTICK_INPUT)
        torch.onnx.export(
            yardstick(), (pixels,), path, input_names=["x"], opset_version=18, verbose=False
        )
    return open_session(path, threads=1)


def cpu_ms(work, *inputs):
    began = time.process_time()
    work(*inputs)
    return 1e3 * (time.process_time() - began)


class Metered:
    """A back end that adds up the time of what TensorRT does on the GPU."""

    def __init__(self, backend):
        self.backend, self.name, self.ms = backend, backend.name, 0.0

    def __getattr__(self, method):
        def metered(*inputs):
            began = time.process_time()
            answer = getattr(self.backend, method)(*inputs)
            self.ms += 1e3 * (time.process_time() - began)
            return answer

        return metered


def read_all(video, rgb, seconds):
    result = video(rgb, seconds)
    return [getattr(result, name) for name in OUTPUTS]


def measure(path, size, pipeline, run_yardstick):
    """In turns, so that all meet the same state of the machine."""
    calibration = path.with_name("camera.yaml")
    camera = read_camera(calibration) if calibration.exists() else Camera.from_field_of_view(16, 9)
    backend, times = Metered(pipeline.backend), defaultdict(list)
    video = VideoPipeline(camera, backend=backend)
    for index, rgb in enumerate(islice(clip(path), FRAMES)):
        rgb, backend.ms = cv2.resize(rgb, size), 0.0
        whole = cpu_ms(read_all, video, rgb, index / RATE)
        if index >= WARM_UP:
            times["video"].append(whole)
            times["left"].append(whole - backend.ms)
        if index % 50 == 25:
            times["yardstick"].append(cpu_ms(run_yardstick))
            times["single"] += [cpu_ms(pipeline, rgb) for _ in range(8)][1:]
    mean = {name: np.mean(values) for name, values in times.items()}
    return {
        "yardstick, ms": mean["yardstick"],
        "Pipeline, ms": mean["single"],
        "  times the yardstick": mean["yardstick"] / mean["single"],
        "VideoPipeline, mean ms": mean["video"],
        "  times the yardstick ": mean["yardstick"] / mean["video"],
        "  slowest frame in a hundred, over the mean": np.percentile(times["video"], 99)
        / mean["video"],
        "  ms without the network and the restoration": mean["left"],
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--yardstick", type=Path, help="where to keep its ONNX file between runs")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        session = exported(args.yardstick or Path(folder, "yardstick.onnx"))
    pixels = np.random.default_rng(0).random(YARDSTICK_INPUT, np.float32)
    pipeline = Pipeline(args.model, "cpu", threads=1)
    print(*CLIPS, "mean")
    for size in SIZES:
        rows = [
            measure(args.data / name, size, pipeline, lambda: session.run(None, {"x": pixels}))
            for name in CLIPS
        ]
        for name in rows[0]:
            values = [row[name] for row in rows]
            show(f"{size[0]}x{size[1]}: {name}", [*values, np.mean(values)], 1)
    still = cv2.resize(next(clip(args.data / CLIPS[1])), (6000, 4000))
    show("Pipeline at 24 megapixels, ms", min(cpu_ms(pipeline, still) for _ in range(3)), 0)
