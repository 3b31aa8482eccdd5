"""Pipeline against the yardstick, Depth Anything V2 Small at 518 x 686, on one thread."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from aquamds_ros import Pipeline
from aquamds_ros.inference.onnx_runtime import open_session
from aquamds_synthesis.demo import DIVE
from common import clip, parser, show

YARDSTICK_INPUT = (1, 3, 518, 686)


def yardstick():
    """With random weights, which take the same time."""
    return DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval()


def milliseconds(work, inputs):
    times = []
    for one in inputs:
        began = time.perf_counter()
        work(one)
        times.append(1e3 * (time.perf_counter() - began))
    return times


if __name__ == "__main__":
    pipeline = Pipeline(parser(__doc__).parse_args().model, "cpu", threads=1)
    pixels = torch.rand(YARDSTICK_INPUT)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "yardstick.onnx")
        torch.onnx.export(
            yardstick(), (pixels,), path, input_names=["x"], opset_version=18, verbose=False
        )
        session = open_session(path, threads=1)
    sizes = {
        size: [cv2.resize(rgb, size) for rgb in clip(DIVE)] for size in ((640, 480), (1920, 1080))
    }
    theirs, ours = [], {size: [] for size in sizes}
    for _ in range(5):  # in turns, so that both meet the same state of the machine
        theirs += milliseconds(lambda x: session.run(None, {"x": x}), [pixels.numpy()])
        for size, images in sizes.items():
            ours[size] += milliseconds(pipeline, images)
    show("yardstick: ms", np.median(theirs), 0)
    for size, times in ours.items():
        show(
            f"Pipeline at {size}: ms, p99, times the yardstick",
            [*np.percentile(times, (50, 99)), np.median(theirs) / np.median(times)],
            1,
        )
    show(
        "Pipeline at 24 megapixels: ms",
        min(milliseconds(pipeline, [cv2.resize(sizes[640, 480][0], (6000, 4000))] * 3)),
        0,
    )
