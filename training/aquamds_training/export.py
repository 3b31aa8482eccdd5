"""Checkpoints to ONNX."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from aquamds_ros.core.files import atomic
from aquamds_ros.inference.agreement import check_agreement, probe
from aquamds_ros.inference.model import FORMAT_KEY, FORMAT_VERSION, INPUTS, OUTPUTS
from aquamds_ros.inference.onnx_runtime import OnnxRuntimeBackend
from aquamds_training import checkpoints
from aquamds_training.deployed import TorchBackend, deploy

ORIGIN_KEY = "aquamds_origin"  # in the ONNX metadata, as JSON
OPSET = 18  # TensorRT 10 misreads some later operators
_IR_VERSION = 8  # the oldest that holds opset 18, for the ONNX Runtime builds on Jetsons


def export(checkpoint: Path, target: Path) -> None:
    """Write the model, unless ONNX Runtime's results with it differ from PyTorch's."""
    deployed = deploy(checkpoint)
    image, rays = probe()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            deployed,
            (torch.tensor(image), torch.tensor(rays)),
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes are stack traces, with the paths of the machine that it ran on.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    origin = json.dumps(_origin(checkpoints.load(checkpoint)[1]))
    model.ir_version = _IR_VERSION
    onnx.helper.set_model_props(model, {FORMAT_KEY: str(FORMAT_VERSION), ORIGIN_KEY: origin})
    with atomic(target) as partial:
        partial.write_bytes(model.SerializeToString())
        check_agreement(OnnxRuntimeBackend(partial, threads=1), TorchBackend(deployed), "fp32")


def slim(checkpoint: Path, target: Path, snow: Path | None) -> None:
    """Keep only the weights, in fp16: enough to fine-tune from or to export."""
    network, notes = checkpoints.load_network(checkpoint)
    if snow:
        checkpoints.start_from(network, snow)
    weights = {
        name: value.half() if value.ndim > 1 else value
        for name, value in network.state_dict().items()
    }
    kept = {key: notes[key] for key in ("network", "options")} | {"origin": _origin(notes)}
    if snow:
        kept["origin"] |= {"snow": _origin(checkpoints.load(snow)[1])}
    checkpoints.save(target, {"weights": weights}, kept)


def _origin(notes: dict[str, Any]) -> dict[str, Any]:
    """A run's recipe, steps, commit, parents and data; slimmed weights carry them on."""
    run = {key: notes[key] for key in ("recipe", "step") if key in notes}
    return notes.get("origin", run | notes.get("provenance", {}))
