"""Replays a training step as one CUDA graph. Launching a small network's kernels one by one
takes several times as long as running them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

from aquamds_training.data.batches import Batch

T = TypeVar("T")
_WARM_UP = 3  # ordinary steps, in which cuDNN chooses its kernels


class Graphed(Generic[T]):
    """For batches of one shape. The results and the gradients are overwritten by the next call."""

    def __init__(self, step: Callable[[Batch], T]) -> None:
        self._step, self._calls = step, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> T:
        self._calls += 1
        if self._calls <= _WARM_UP:
            self._batch = Batch(*(x.clone() for x in batch))
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                results = self._step(self._batch)
            torch.cuda.synchronize()
            return results
        if self._calls == _WARM_UP + 1:
            # The loader pins memory on another thread meanwhile.
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._results = self._step(self._batch)
        for fixed, values in zip(self._batch, batch, strict=True):
            fixed.copy_(values)
        self._graph.replay()
        return self._results
