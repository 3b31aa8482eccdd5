"""Anything that estimates from a picture, behind one call: our models, checkpoints and teachers."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aquamds_ros import Camera, Pipeline
from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.errors import InputError
from aquamds_ros.model import MAP_SIZE

# Name: the adapter, and its default weights.
TEACHERS = {
    "depth-anything": ("hugging_face.DepthAnything", "depth-anything/Depth-Anything-V2-Small-hf"),
    "zoedepth": ("hugging_face.ZoeDepth", "Intel/zoedepth-nyu-kitti"),
    "metric3d": ("metric3d.Metric3D", "onnx-community/metric3d-vit-small"),
    "marigold": ("marigold.Marigold", "prs-eth/marigold-depth-v1-1"),
}
HELP = (
    f"`shipped`, `nothing`, an ONNX model, a checkpoint, or a teacher ({', '.join(TEACHERS)}), "
    "optionally as TEACHER=HUB_NAME_OR_FOLDER"
)


class Estimate(NamedTuple):
    """As in `Result`, with None for what the estimator does not do."""

    depth: Floats | None = None
    normals: Floats | None = None
    enhanced: Bytes | None = None
    confidence: Floats | None = None


Estimator = Callable[[Bytes, Camera], Estimate]


def of_pipeline(pipeline: Pipeline) -> Estimator:
    def estimate(rgb: Bytes, camera: Camera) -> Estimate:
        result = pipeline(rgb, camera)
        return Estimate(result.relative_depth, result.normals, result.enhanced, result.confidence)

    return estimate


def _nothing(rgb: Bytes, camera: Camera) -> Estimate:
    """The baseline: a flat wall, and the picture untouched."""
    flat = np.ones(MAP_SIZE[::-1], np.float32)
    return Estimate(flat, np.dstack([0 * flat, 0 * flat, -flat]), rgb)


def open_estimator(spec: str) -> Estimator:
    teacher, _, weights = spec.partition("=")
    if teacher in TEACHERS:
        adapter, default = TEACHERS[teacher]
        module, kind = adapter.split(".")
        load = getattr(import_module(f"aquamds_training.teachers.{module}"), kind)
        try:
            return load(weights or default)
        except Exception as error:  # the hub's clients raise many unrelated types
            if isinstance(error, ModuleNotFoundError):
                raise
            raise InputError(
                f"cannot load {teacher} from {weights or default} ({str(error).splitlines()[0]}). "
                f"Download it where the hub can be reached, and pass {teacher}=FOLDER"
            ) from error
    if spec == "nothing":
        return _nothing
    if spec == "shipped" or spec.lower().endswith(".onnx"):
        return of_pipeline(Pipeline(None if spec == "shipped" else spec))
    if not Path(spec).exists():
        raise InputError(f"{spec} does not exist; a model is {HELP}")
    from aquamds_training.teachers.checkpoint import open_checkpoint

    return open_checkpoint(Path(spec))
