"""The contract between an exported ONNX model and the code that runs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aquamds_ros.core.arrays import Bytes, Floats

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "aquamds.onnx"
FORMAT_KEY = "aquamds_format"  # in the ONNX metadata
FORMAT_VERSION = 1

WORK_SIZE = (512, 384)  # what the model is shown, whatever the camera's size and shape
MAP_SIZE = (256, 192)  # depth, normals, open water and confidence
COLOUR_SIZE = (64, 48)  # gain and offset

# The model's inputs: `image` is uint8 RGB of WORK_SIZE, `rays` is `Camera.rays(MAP_SIZE)`.
INPUTS = ("image", "rays")


class Restoration(NamedTuple):
    """How to restore the frame at any resolution; `restoration.restore` applies it."""

    behind: Bytes  # MAP_SIZE x 3: the image without its marine snow
    margin: Bytes  # WORK_SIZE: how much brighter than that a pixel may be; 0 in a particle
    mix: Floats  # 3 x 3: rebuilds a lost colour channel from the others
    gain: Floats  # COLOUR_SIZE x 3
    offset: Floats  # COLOUR_SIZE x 3, in levels of 255


class Geometry(NamedTuple):
    """Maps of MAP_SIZE."""

    depth: Floats  # z up to one factor; finite everywhere
    normals: Floats  # x 3
    open_water: Floats  # probability
    confidence: Floats


# The model's outputs, channels last and with no batch axis.
OUTPUTS = Restoration._fields + Geometry._fields


def grouped(outputs: Sequence[Floats]) -> tuple[Restoration, Geometry]:
    cut = len(Restoration._fields)
    return Restoration(*outputs[:cut]), Geometry(*outputs[cut:])
