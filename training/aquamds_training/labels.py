"""Pseudo-labels on disk.

Beside an image `N.jpg`, teacher T's depth is `N.label-T.png`: uint16, up to one factor with the
median at 500, 0 where unknown and 65535 on open water. Its normals are `N.label-T.normals.png`.
`N.water.png`, if there is one, is white on open water and overrides the teacher.
"""

import re
from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.io.images import read_map, write_image
from aquamds_synthesis import rgbd

BEST = "best"  # the teacher's name on what `aquamds select` chose
MEASURED = "map"  # and on depth from a map, which training takes as exact
SIZE = (176, 128)  # of the labels that the shipped weights learn from
_MEDIAN, _OPEN_WATER = 500, 65535


def depth_path(image: Path, teacher: str) -> Path:
    # The public photos come with ZoeDepth's labels under this shorter name.
    return rgbd.beside(image, "zoe.png" if teacher == "zoe" else f"label-{teacher}.png")


def normals_path(image: Path, teacher: str) -> Path:
    return rgbd.beside(image, f"label-{teacher}.normals.png")


def read_label(path: Path) -> Floats:
    values = read_map(path)
    depth = values.astype(np.float32) / _MEDIAN
    depth[values == 0], depth[values == _OPEN_WATER] = np.nan, np.inf
    return depth


def write_label(image: Path, teacher: str, depth: Floats, normals: Floats | None = None) -> None:
    """Depth is written last, and so marks the label as complete."""
    finite = np.isfinite(depth)
    scale = _MEDIAN / np.median(depth[finite]) if finite.any() else 1
    values = np.nan_to_num((depth * scale).round().clip(1, _OPEN_WATER - 1))
    values[np.isposinf(depth)] = _OPEN_WATER
    if normals is not None:
        rgbd.write_normals(normals_path(image, teacher), normals)
    write_image(depth_path(image, teacher), values.astype(np.uint16))


def teachers_in(folder: Path) -> list[str]:
    found = (re.search(r"\.(zoe|label-[\w-]+)\.png$", path.name) for path in folder.rglob("*.png"))
    return sorted({match[1].removeprefix("label-") for match in found if match} - {BEST})
