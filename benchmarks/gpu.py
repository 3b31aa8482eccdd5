"""On a GPU: ours from 1080p in host memory and back, against the yardstick's network alone."""

import numpy as np
import torch

from aquamds_ros import AquaError, Pipeline
from aquamds_ros.inference.agreement import probe
from aquamds_ros.inference.model import WORK_SIZE
from aquamds_synthesis.tensors import from_channels_last, resize, to_bytes
from aquamds_training.checkpoints import SHIPPED_WEIGHTS
from aquamds_training.deployed import deploy
from aquamds_training.devices import best_device
from aquamds_training.networks.prediction import Colour
from common import show
from speed import YARDSTICK_INPUT, milliseconds, yardstick

DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"  # on a CPU this only rehearses the code


def timed(work):
    """Replayed as a CUDA graph, in fp16."""
    with (
        torch.no_grad(),
        torch.autocast("cuda", torch.float16, enabled=ON_GPU, cache_enabled=False),
    ):
        if not ON_GPU:
            return milliseconds(lambda _: work(), [0])[0]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            milliseconds(lambda _: work(), range(3))
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            work()
    return np.median(milliseconds(lambda _: (graph.replay(), torch.cuda.synchronize()), range(200)))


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


if __name__ == "__main__":
    rgb, rays = probe((1920, 1080))
    print(
        torch.cuda.get_device_name()
        if ON_GPU
        else "no GPU: a rehearsal on the CPU, whose times mean nothing"
    )
    network, pixels = yardstick().to(DEVICE), torch.rand(YARDSTICK_INPUT, device=DEVICE)
    show("yardstick's network, PyTorch CUDA graph: ms", timed(lambda: network(pixels)), 2)
    show("ours, host to host, PyTorch CUDA graph: ms", timed(ours_in_torch(rgb, rays)), 2)
    try:
        show(
            "ours, host to host, TensorRT: ms",
            np.median(milliseconds(Pipeline(backend="tensorrt"), [rgb] * 200)),
            2,
        )
    except AquaError as error:
        print(error)
