"""Time each stage of a frame on this machine."""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from aquamds_ros.cli import arguments
from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.inference.backends import BACKENDS, PRECISIONS
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.pipeline import Pipeline, VideoPipeline
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.output import Output
from aquamds_ros.scale.measurements import Beam
from aquamds_ros.settings import Settings

_WARM_UP = 10
_RATE, _SPEED, _ALTITUDE = 30, 0.5, 2.0  # Hz, m/s, m
_TILT = Pose(np.array([[0, -0.8, 0.6], [-1, 0, 0], [0, -0.6, -0.8]]))  # level_from_camera
_TEXELS = 200  # a metre
_MAPS = "relative_depth", "confidence", "normals"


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


def flight(camera: Camera, count: int) -> Iterator[Bytes]:
    """Frames from a vehicle that cruises over a flat, mottled seabed."""
    rng = np.random.default_rng(0)
    mottle = sum(cv2.resize(rng.random((n, n), np.float32), (1024, 1024)) for n in (9, 60, 300))
    seabed = (np.atleast_3d(mottle) * (30, 70, 65)).astype(np.uint8)
    for index in range(count):
        ahead = _SPEED * index / _RATE
        to_ground = np.array([[_ALTITUDE, 0, -ahead], [0, _ALTITUDE, 0], [0, 0, -1 / _TEXELS]])
        yield cv2.warpPerspective(
            seabed,
            to_ground @ _TILT.rotation @ np.linalg.inv(camera.matrix),
            camera.size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )


class _Stopwatch:
    """Milliseconds by stage and frame. A stage's time leaves out the stages timed within it."""

    def __init__(self, frames: int) -> None:
        self.times: dict[str, Floats] = defaultdict(lambda: np.zeros(frames))
        self.frame = 0
        self._counted = 0.0

    def __call__(self, stage: str, work: Callable[..., Any], *inputs: Any) -> Any:
        times, counted, began = self.times[stage], self._counted, time.perf_counter()
        answer = work(*inputs)
        own = time.perf_counter() - began - (self._counted - counted)
        times[self.frame] += 1e3 * own
        self._counted += own
        return answer


class _TimedBackend(Backend):
    def __init__(self, backend: Backend, timed: _Stopwatch) -> None:
        self.name, self._backend, self._timed = backend.name, backend, timed

    def outputs(self, image: Bytes, rays: Floats) -> list[Floats]:
        return self._timed("video: network", self._backend.outputs, image, rays)

    def restore(self, *inputs: Any) -> Bytes:  # type: ignore[override]
        return self._backend.restore(*inputs)


def stage_times(pipeline: Pipeline, size: Size, count: int) -> dict[str, dict[str, float]]:
    """Each stage's time a frame, in milliseconds."""
    timed = _Stopwatch(count + _WARM_UP)
    camera, head = Camera.from_field_of_view(*size), messages.header(0, "camera")
    video = VideoPipeline(camera, backend=_TimedBackend(pipeline.backend, timed))
    decode, settings = Decoder(), Settings()
    for timed.frame, frame in enumerate(flight(camera, count + _WARM_UP)):
        message = argparse.Namespace(**messages.image(head, frame[..., ::-1], "bgr8").fields)
        rgb = timed("decode bgr8", decode, message)
        timed("pipeline", pipeline, rgb, camera)
        video.add(Beam(-_ALTITUDE / _TILT.rotation[2, 2]), certain=True)
        result = timed("video: motion and scale", video, rgb, timed.frame / _RATE)
        timed("video: enhanced", getattr, result, "enhanced")
        for name in _MAPS:
            timed("video: maps", getattr, result, name)
        stages = [times for stage, times in timed.times.items() if stage.startswith("video: ")]
        timed.times["video"] = np.sum(stages, 0)
        output = Output(result, settings, level_from_camera=_TILT)
        for topic in topics.TOPICS:
            timed(topic, list, topics.build_messages(output, head, [topic]))
    return {
        stage: {
            name: round(float(value), 2)
            for name, value in zip(
                ("mean", "median", "p99"),
                (times[_WARM_UP:].mean(), *np.percentile(times[_WARM_UP:], (50, 99))),
                strict=True,
            )
        }
        for stage, times in timed.times.items()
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
        print(f"\n{size:26}  mean ms   median      p99")
        for stage, times in table.items():
            print(f"{stage:26}" + "".join(f"{value:9.2f}" for value in times.values()))
    return 0
