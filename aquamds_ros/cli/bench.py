"""Time each stage of a frame on this machine."""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from aquamds_ros import Beam, Camera, Pipeline, ScaleTracker
from aquamds_ros.cli import arguments
from aquamds_ros.core.arrays import Size
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.agreement import probe
from aquamds_ros.inference.backends import BACKENDS, PRECISIONS
from aquamds_ros.inference.model import MAP_SIZE, WORK_SIZE, grouped
from aquamds_ros.inference.onnx_runtime import OnnxRuntimeBackend
from aquamds_ros.inference.restoration import restore
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.images import Decoder
from aquamds_ros.scale.tracker import Scale
from aquamds_ros.settings import OutputSettings

_WARM_UP = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        type=arguments.size,
        action="append",
        metavar="WxH",
        help="(default: 640x480 and 1920x1080)",
    )
    parser.add_argument("--frames", type=arguments.bounded(int, 1), default=100)
    parser.add_argument("--model", metavar="MODEL.onnx")
    parser.add_argument("--backend", choices=BACKENDS, default="auto")
    parser.add_argument("--precision", choices=PRECISIONS, default="fp16")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--json", action="store_true")


def stage_times(pipeline: Pipeline, size: Size, count: int) -> dict[str, dict[str, float]]:
    """Median and 99th percentile of each stage, in milliseconds."""
    samples: dict[str, list[float]] = defaultdict(list)

    def timed(stage: str, work: Callable[..., Any], *inputs: Any) -> Any:
        began = time.perf_counter()
        answer = work(*inputs)
        samples[stage].append(1e3 * (time.perf_counter() - began))
        return answer

    camera, head = Camera.from_field_of_view(*size), messages.header(0, "camera")
    message = argparse.Namespace(**messages.image(head, probe(size)[0][..., ::-1], "bgr8").fields)
    decode, tracker = Decoder(), ScaleTracker()
    for index in range(count + _WARM_UP):
        rgb = timed("decode bgr8", decode, message)
        result = timed("pipeline", pipeline, rgb, camera)
        # TensorRT runs these three as one graph.
        if isinstance(pipeline.backend, OnnxRuntimeBackend):
            image = timed("  shrink", shrink, rgb, WORK_SIZE)
            maps = timed("  model", pipeline.backend.outputs, image, camera.rays(MAP_SIZE))
            timed("  restore", restore, rgb, grouped(maps)[0])
        tracker.add(Beam(1.5, (0, 0.94, 0.34)))
        scale = timed("scale from an altimeter", tracker.update, result, camera, index / 30)
        output = topics.Output(rgb, result, camera, scale or Scale(1.0, ""), OutputSettings())
        for topic in ("depth/image", "points", "preview/compressed"):
            timed(topic, topics.TOPICS[topic].make, head, output)
    return {
        stage: {
            name: round(float(np.percentile(times[_WARM_UP:], share)), 2)
            for name, share in (("median", 50), ("p99", 99))
        }
        for stage, times in samples.items()
    }


def run(args: argparse.Namespace) -> int:
    pipeline = Pipeline(args.model, args.backend, args.threads, args.precision)
    tables = {
        "{}x{}".format(*size): stage_times(pipeline, size, args.frames)
        for size in args.size or [(640, 480), (1920, 1080)]
    }
    if args.json:
        print(json.dumps({"backend": pipeline.backend.name, "threads": args.threads, **tables}))
        return 0
    for size, table in tables.items():
        print(f"\n{size:26}median ms   p99 ms")
        for stage, times in table.items():
            print(f"{stage:26}{times['median']:9.2f}{times['p99']:9.2f}")
    return 0
