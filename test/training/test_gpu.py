"""What needs an NVIDIA GPU, other than TensorRT."""

import numpy as np
import onnxruntime
import pytest

torch = pytest.importorskip("torch")
from aquamds_ros import Pipeline
from aquamds_ros.inference.agreement import check_agreement
from aquamds_training import checkpoints
from aquamds_training.recipe import DatasetConfig, Recipe
from aquamds_training.trainer import train

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


def test_the_cuda_back_end_agrees_with_the_cpu(pipeline, dive):
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("onnxruntime-gpu is not installed")
    ours = Pipeline(backend="cuda")
    check_agreement(ours.backend, pipeline.backend, "fp16")
    assert np.abs(ours(dive[0]).enhanced.astype(int) - pipeline(dive[0]).enhanced).mean() < 1


def test_a_cuda_graph_learns_what_ordinary_steps_do(simulated, tmp_path):
    data = [DatasetConfig(kind="simulated", folder=str(simulated), water="wide", count=8)]
    start, moves = checkpoints.load(checkpoints.SHIPPED_WEIGHTS)[0]["weights"], []
    for graph in (False, True):
        recipe = Recipe(
            network="compact", start_from=["shipped"], data=data, steps=12, cuda_graph=graph
        )
        weights = checkpoints.load(train(recipe, tmp_path / str(graph)))[0]["training"]
        moves.append((weights["refine.conv.weight"] - start["refine.conv.weight"]).flatten())
    assert torch.cosine_similarity(*moves, dim=0) > 0.9
