"""The training loop: the same on a CPU, a GPU or several under torchrun."""

import copy
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from aquamds_ros.core.errors import AquaError, InputError
from aquamds_training import checkpoints, networks
from aquamds_training.cuda_graph import Graphed
from aquamds_training.data.batches import CAMERA_FACTOR, Batch, Batches
from aquamds_training.devices import best_device, bfloat16
from aquamds_training.losses import losses
from aquamds_training.monitor import Monitor
from aquamds_training.networks.prediction import Prediction
from aquamds_training.optimisers import Optimisers
from aquamds_training.provenance import commit, digest
from aquamds_training.recipe import Recipe

log = logging.getLogger(__name__)
_BUDGET = {"minutes", "steps"}  # a run may be resumed with more or less of these


class Run:
    """Everything that a checkpoint holds."""

    def __init__(self, recipe: Recipe, folder: Path, device: torch.device) -> None:
        self.recipe, self.path = recipe, folder / "checkpoint.safetensors"
        self.step, self.seconds = 0, 0.0
        torch.manual_seed(recipe.seed)
        groups, notes = checkpoints.load(self.path) if self.path.exists() else ({}, {})
        self._options = notes.get("options", recipe.options)
        self.provenance = notes.get("provenance", {})
        if notes:
            self._check_recipe(Recipe.model_validate(notes["recipe"]))
        self.network = networks.build(recipe.network, self._options)
        if not notes:
            self._initialise()
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimisers = Optimisers(self.network, recipe.optimiser)
        self._averaged, self._current = (
            [x.detach() for x in (*net.parameters(), *net.buffers()) if x.is_floating_point()]
            for net in (self.average, self.network)
        )
        self._norms = torch.zeros((), device=device)  # their sum, read only when saving
        if notes:
            self.network.load_state_dict(groups["training"])
            self.average.load_state_dict(groups["weights"])
            self.optimisers.restore(groups["optimiser"])
            self.step, self.seconds = notes["step"], notes["seconds"]
            log.info("resuming from step %d", self.step)

    def _initialise(self) -> None:
        if self.recipe.pretrained:
            if not hasattr(self.network, "load_pretrained"):
                raise InputError(f"the {self.recipe.network} network has no pretrained encoder")
            self.network.load_pretrained()  # type: ignore[operator]
        parents = [checkpoints.located(name) for name in self.recipe.start_from]
        for path in parents:
            checkpoints.start_from(self.network, path)
        self.provenance = {"commit": commit(), "parents": [digest([path]) for path in parents]}

    def _check_recipe(self, before: Recipe) -> None:
        changed = [
            key
            for key, value in before
            if key not in _BUDGET and value != getattr(self.recipe, key)
        ]
        if changed:
            raise InputError(
                f"{self.path} was trained with another {', '.join(changed)}; choose a new folder"
            )

    def save(self) -> None:
        if not self._norms.isfinite():
            raise AquaError(f"training diverged by step {self.step}; the last checkpoint is intact")
        groups = {
            "weights": self.average.state_dict(),
            "training": self.network.state_dict(),
            "optimiser": self.optimisers.state(),
        }
        notes = {
            "network": self.recipe.network,
            "options": self._options,
            "recipe": self.recipe.model_dump(),
            "provenance": self.provenance,
        }
        checkpoints.save(self.path, groups, notes | {"step": self.step, "seconds": self.seconds})

    @property
    def progress(self) -> float:
        by_time = self.seconds / 60 / (self.recipe.minutes or torch.inf)
        return max(by_time, self.step / (self.recipe.steps or torch.inf))

    def gradients(self, model: nn.Module, batch: Batch) -> tuple[Prediction, dict[str, Tensor]]:
        with bfloat16(batch.image.device, self.recipe.mixed_precision):
            prediction = model(*_inputs(self.recipe.network, batch))
        terms = losses(prediction, batch, self.recipe.loss)
        self.network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        self._norms += nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, foreach=True)
        return prediction, terms

    def update(self) -> None:
        self.optimisers.step(self.progress)
        self.step += 1
        pace = max(1 - self.recipe.ema, 10 / (self.step + 9))
        torch._foreach_lerp_(self._averaged, self._current, pace)


def _inputs(network: str, batch: Batch) -> list[Tensor]:
    if network == "snow":
        return [functional.avg_pool2d(batch.image, CAMERA_FACTOR)]
    return [batch.image, batch.rays] if network == "compact" else [batch.image]


def _stream(batches: Batches, run: Run, loaders: int, device: torch.device) -> Iterator[Batch]:
    first, done = divmod(run.step, run.recipe.batches_at_once)
    loader = DataLoader(
        batches,
        None,
        sampler=range(first, sys.maxsize),
        num_workers=loaders,
        pin_memory=device.type == "cuda",
        prefetch_factor=1 if loaders else None,
    )
    for item, parts in enumerate(loader, first):
        yield from batches.finish(parts, item, device)[done:]
        done = 0


@contextmanager
def _process_group(device: torch.device) -> Iterator[int]:
    """This process's rank."""
    if "RANK" not in os.environ:
        yield 0
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank()
    finally:
        distributed.destroy_process_group()


def train(
    recipe: Recipe, folder: Path, loaders: int = 0, save_seconds: float = 60, compiled: bool = False
) -> Path:
    """Train, or resume, until the recipe's budget is spent. Returns the checkpoint."""
    device = best_device()
    torch.backends.cudnn.benchmark = True
    with _process_group(device) as rank:
        run = Run(recipe, folder, device)
        if run.progress >= 1:
            log.info("%s has already spent its budget", run.path)
            return run.path
        batches = Batches(recipe, rank, int(os.getenv("WORLD_SIZE", "1")))
        model: nn.Module = run.network.train()
        if compiled:
            model.compile()
        if distributed.is_initialized():
            model = nn.parallel.DistributedDataParallel(model)
        gradients: Callable[[Batch], tuple[Prediction, dict[str, Tensor]]]
        gradients = partial(run.gradients, model)
        if device.type == "cuda" and recipe.cuda_graph and not distributed.is_initialized():
            gradients = Graphed(gradients)
        if (data := digest(batches.files)) not in run.provenance.setdefault("data", []):
            run.provenance["data"].append(data)  # a resumed run may find more
        with closing(Monitor(folder, run.step)) if rank == 0 else nullcontext() as monitor:
            saved, started = run.seconds, None
            for batch in _stream(batches, run, loaders, device):
                prediction, terms = gradients(batch)
                run.update()
                # The first step is left off the clock: it includes any compiling.
                started = started or time.monotonic() - run.seconds
                run.seconds = _agreed(time.monotonic() - started, device)
                if monitor:
                    monitor.add(terms, run.progress)
                if monitor and (run.progress >= 1 or run.seconds - saved >= save_seconds):
                    run.save()
                    monitor.report(run.step, run.progress, batch, prediction)
                    saved = run.seconds
                if run.progress >= 1:
                    break
    return run.path


def _agreed(seconds: float, device: torch.device) -> float:
    """The first process's clock, so that all of them use one rate and stop at the same step."""
    if not distributed.is_initialized():
        return seconds
    clock = torch.tensor(seconds, dtype=torch.float64, device=device)
    distributed.broadcast(clock, 0)
    return float(clock)
