"""Floors that hold with no real data: the shipped model's accuracy, and that training learns."""

import json

import pytest

torch = pytest.importorskip("torch")
from aquamds_training import checkpoints
from aquamds_training.data.batches import Batches
from aquamds_training.losses import losses
from aquamds_training.recipe import DatasetConfig, Recipe
from aquamds_training.trainer import train


def test_the_shipped_model_beats_doing_nothing_on_simulated_frames(aquamds, simulated):
    ours, flat = (
        json.loads(aquamds("eval", simulated, f"--model={name}", "--align=scale", "--json").out)
        for name in ("shipped", "nothing")
    )
    assert ours["abs_rel"] < 0.6 * flat["abs_rel"]
    assert ours["normal_mean"] < 0.6 * flat["normal_mean"]
    assert ours["psnr"] > flat["psnr"] + 1


def test_training_lowers_the_loss_on_batches_it_has_not_drawn(simulated, tmp_path):
    data = [DatasetConfig(kind="simulated", folder=str(simulated), water="paper", count=4)]
    recipe = Recipe(network="snow", size=(32, 32), steps=60, ema=0.5, data=data)

    def loss(steps):
        path = train(recipe.model_copy(update={"steps": steps}), tmp_path / str(steps))
        network, total = checkpoints.load_network(path)[0], 0
        batches = Batches(recipe.model_copy(update={"seed": 1}), 0, 1)
        for step in range(8):
            (batch,) = batches.finish(batches[step], step, torch.device("cpu"))
            with torch.no_grad():
                total += sum(losses(network(batch.image), batch, recipe.loss).values())
        return total

    assert loss(60) < 0.8 * loss(1)
