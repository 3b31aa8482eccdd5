"""Opens an estimator by name: a teacher, an exported model or a checkpoint."""

from importlib import import_module
from pathlib import Path

import numpy as np

from aquamds_ros import Camera, Pipeline
from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_training.estimators import Estimate, Estimator, of_pipeline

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


def _nothing(rgb: Bytes, camera: Camera) -> Estimate:
    """The baseline: a flat wall, and the image untouched."""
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
