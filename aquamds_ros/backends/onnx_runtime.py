"""The ONNX Runtime back end."""

from pathlib import Path

import onnxruntime

from aquamds_ros import frames
from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.model import MAP_SIZE, OUTPUTS, Geometry, Restoration


class OnnxRuntimeBackend:
    name = "onnxruntime"

    def __init__(self, model: Path, threads: int | None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 1
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, rgb: Bytes, rays: Floats, full_resolution: bool) -> tuple[Bytes, Geometry]:
        image = frames.shrink(rgb)
        outputs = self.session.run(OUTPUTS, {"image": image, "rays": rays})
        shown = rgb if full_resolution else frames.shrink(image, MAP_SIZE)
        return frames.restore(shown, Restoration(*outputs[:4])), Geometry(*outputs[4:])
