"""On a GPU: each back end from host memory and back, against the yardstick's network alone."""

import time
import timeit

import cv2
import numpy as np
import torch

from aquamds_ros import AquaError, Camera, Pipeline, VideoPipeline
from aquamds_ros.core.arrays import size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.agreement import probe
from aquamds_ros.inference.model import WORK_SIZE
from aquamds_synthesis.demo import DIVE
from aquamds_synthesis.tensors import from_channels_last, resize, to_bytes
from aquamds_training.checkpoints import SHIPPED_WEIGHTS
from aquamds_training.deployed import deploy
from aquamds_training.devices import best_device
from aquamds_training.networks.prediction import Colour
from common import clip, show
from speed import YARDSTICK_INPUT, yardstick

DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"  # on a CPU this only rehearses the code


def median_ms(work, *inputs):
    return 1e3 * np.median(
        timeit.repeat(lambda: work(*inputs), number=1, repeat=40 if ON_GPU else 1)
    )


def timed(work):
    """Replayed as a CUDA graph, in fp16."""
    with (
        torch.no_grad(),
        torch.autocast("cuda", torch.float16, enabled=ON_GPU, cache_enabled=False),
    ):
        if not ON_GPU:
            return median_ms(work)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            median_ms(work)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            work()
    return median_ms(lambda: (graph.replay(), torch.cuda.synchronize()))


def ours_in_torch(rgb, rays):
    deployed, rays = deploy(SHIPPED_WEIGHTS).to(DEVICE), torch.tensor(rays, device=DEVICE)
    host = torch.tensor(rgb).pin_memory() if ON_GPU else torch.tensor(rgb)
    results = {}

    def work():
        frame = from_channels_last(host.to(DEVICE, non_blocking=True))[None]
        image = resize(resize(frame, [2 * side for side in WORK_SIZE[::-1]]), WORK_SIZE[::-1])
        behind, margin, mix, gain, offset, *maps = deployed(to_bytes(image[0]), rays)
        behind, gain, offset = (from_channels_last(x)[None] for x in (behind, gain, offset / 255))
        ceiling = resize(behind, margin.shape) + margin / 255
        enhanced = Colour(mix[None], gain, offset).apply(
            torch.minimum(frame, resize(ceiling, frame.shape))
        )
        for index, values in enumerate([to_bytes(enhanced[0]), *maps]):
            if index not in results:
                results[index] = torch.empty(values.shape, dtype=values.dtype, pin_memory=ON_GPU)
            results[index].copy_(values, non_blocking=True)

    return work


def video(backend, frames):
    """Mean wall and CPU milliseconds a frame, with every output read."""
    camera, times = Camera.from_field_of_view(*size_of(frames[0])), []
    pipeline = VideoPipeline(camera, backend=backend)
    for index, rgb in enumerate(frames + frames[-2::-1]):
        began = np.array([time.perf_counter(), time.process_time()])
        result = pipeline(rgb, index / 30)
        _ = result.enhanced, result.relative_depth, result.normals, result.confidence
        times.append([time.perf_counter(), time.process_time()] - began)
    return 1e3 * np.mean(times[5:], 0)


if __name__ == "__main__":
    rgb, rays = probe((1920, 1080))
    print(
        torch.cuda.get_device_name() if ON_GPU else "no GPU: a rehearsal, whose times mean nothing"
    )
    network, pixels = yardstick().to(DEVICE), torch.rand(YARDSTICK_INPUT, device=DEVICE)
    show("yardstick's network, PyTorch CUDA graph: ms", timed(lambda: network(pixels)), 2)
    show("ours at 1080p, host to host, PyTorch CUDA graph: ms", timed(ours_in_torch(rgb, rays)), 2)
    for name in ("tensorrt", "cuda", "cpu"):
        try:
            pipeline = Pipeline(backend=name, threads=1)
        except AquaError as error:
            print(error)
            continue
        image = shrink(rgb, WORK_SIZE)
        show(f"{name}: the model alone: ms", median_ms(pipeline.backend.infer, image, rays), 2)
        for size in ((640, 480), (1920, 1080)):
            frames = [cv2.resize(frame, size) for frame in clip(DIVE)]
            show(f"{name}: Pipeline at {size}: ms", median_ms(pipeline, frames[0]), 2)
            show(f"{name}: VideoPipeline: wall ms, CPU ms", video(pipeline.backend, frames), 2)
