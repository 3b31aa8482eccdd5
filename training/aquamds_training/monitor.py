"""Progress, TensorBoard curves and sample images of a training run."""

import logging
from collections import defaultdict
from pathlib import Path

from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from aquamds_ros.io import views
from aquamds_ros.io.images import write_image
from aquamds_synthesis.tensors import to_image
from aquamds_training.data.batches import Batch
from aquamds_training.networks.prediction import Prediction

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, folder: Path, step: int) -> None:
        self._folder = folder
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
        self._bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", disable=None)
        self._terms: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, terms: dict[str, Tensor], progress: float) -> None:
        for name, value in terms.items():
            self._terms[name].append(value.detach().clone())
        self._bar.update(int(min(progress, 1) * 100) - self._bar.n)

    def report(self, step: int, progress: float, batch: Batch, prediction: Prediction) -> None:
        means = {name: float(sum(values) / len(values)) for name, values in self._terms.items()}
        self._terms.clear()
        for name, value in means.items():
            self._board.add_scalar(f"loss/{name}", value, step)
        if self._bar.disable:
            figures = " ".join(f"{name} {value:.4f}" for name, value in means.items())
            log.info("step %d (%.0f%%): %s", step, 100 * min(progress, 1), figures)

        images = [batch.image, batch.target]
        depths = [batch.depth]
        if prediction.colour is not None:
            images.append(prediction.colour.apply(batch.image))
        if prediction.enhanced is not None:
            images.append(prediction.enhanced)
        if prediction.snow is not None:
            images.append(prediction.snow.repaired(batch.image))
        if prediction.log_depth is not None:
            depths.append(prediction.log_depth.exp())
        depths += [1 / disparity for disparity in prediction.disparities[:1]]
        shown = range(0, len(batch.image), -(-len(batch.image) // 8))
        cells = [to_image(row[n]) for row in images for n in shown]
        cells += [
            views.depth_image(row[n, 0].detach().cpu().numpy()) for row in depths for n in shown
        ]
        sheet = views.sheet(cells, len(shown), (batch.image.shape[3], batch.image.shape[2]))
        write_image(self._folder / "samples.jpg", sheet)
        self._board.add_image("samples", sheet[::2, ::2], step, dataformats="HWC")

    def close(self) -> None:
        self._bar.close()
        self._board.close()
