"""Metric3D v2, from the ONNX export that its authors point to.

Its PyTorch checkpoints are pickles, and need the repository's own code and mmcv.
"""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes
from aquamds_ros.inference.onnx_runtime import PROVIDERS, open_session
from aquamds_training.estimators import Estimate
from aquamds_training.teachers.conventions import estimate_of, fitted

_HEIGHT, _WIDTH = 616, 1064
_PADDING = (123.675, 116.28, 103.53)  # the mean colour; the graph does its own normalising


class Metric3D:
    def __init__(self, weights: str) -> None:
        path = Path(weights)
        if not path.exists():
            path = Path(snapshot_download(weights, allow_patterns=["onnx/model.onnx*"]))
        if path.is_dir():
            path = min(path.rglob("*.onnx"), key=lambda file: len(file.name))
        cuda = PROVIDERS["cuda"] in onnxruntime.get_available_providers()
        self._session = open_session(path, None, "cuda" if cuda else "cpu")

    def __call__(self, rgb: Bytes, camera: Camera) -> Estimate:
        scale = min(_HEIGHT / rgb.shape[0], _WIDTH / rgb.shape[1])
        height, width = (max(1, int(side * scale)) for side in rgb.shape[:2])
        top, left = (_HEIGHT - height) // 2, (_WIDTH - width) // 2
        inside = np.s_[top : top + height, left : left + width]
        canvas = np.full((_HEIGHT, _WIDTH, 3), _PADDING, np.float32)
        canvas[inside] = cv2.resize(rgb, (width, height))
        results = self._session.run(
            None, {self._session.get_inputs()[0].name: canvas.transpose(2, 0, 1)[None].copy()}
        )
        named = dict(
            zip((output.name for output in self._session.get_outputs()), results, strict=True)
        )
        # Depth is for a focal length of 1000 pixels; another one only changes the factor.
        depth = fitted(results[0].squeeze()[inside]).clip(1e-3)
        normals = named.get("predicted_normal")  # the authors' own export script leaves them out
        return estimate_of(
            depth, camera, None if normals is None else normals[0, :3].transpose(1, 2, 0)[inside]
        )
