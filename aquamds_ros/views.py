"""Pictures of results, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from aquamds_ros import frames
from aquamds_ros.arrays import Bytes, Floats, Size
from aquamds_ros.pipeline import Result


def depth_picture(depth: Floats) -> Bytes:
    """Red is near and blue is far, on a log scale. Open water and unknown depth are black."""
    known = np.isfinite(depth) & (depth > 0)
    if not known.any():
        return np.zeros((*depth.shape, 3), np.uint8)
    nearness = -np.log(np.where(known, depth, 1))
    sample = nearness[known]
    far, near = np.percentile(sample[:: len(sample) // 2000 + 1], (1, 99))
    # A flat wall must look flat, so a small range is not stretched over all the colours.
    levels = 128 + (nearness - (far + near) / 2) * (215 / max(near - far, 0.7))
    colours = cv2.applyColorMap(np.clip(levels, 8, 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    colours[~known] = 0
    return cv2.cvtColor(colours, cv2.COLOR_BGR2RGB)


def normals_picture(normals: Floats, depth: Floats) -> Bytes:
    """Facing left is red, up is green, the camera is blue. Black where there is no surface."""
    colours = cv2.convertScaleAbs(normals, alpha=-127.5, beta=127.5)
    colours[~np.isfinite(depth)] = 0
    return colours


def sheet(pictures: Sequence[Bytes], columns: int, cell: Size) -> Bytes:
    """The pictures in rows of `columns`, each resized to `cell`."""
    width, height = cell
    page = np.zeros((-(-len(pictures) // columns) * height, columns * width, 3), np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        page[top : top + height, left : left + width] = frames.shrink(picture, cell)
    return page


def panels(rgb: Bytes, result: Result) -> list[Bytes]:
    """Raw, enhanced, depth and normals."""
    depth = result.relative_depth
    return [rgb, result.enhanced, depth_picture(depth), normals_picture(result.normals, depth)]


def preview(rgb: Bytes, result: Result, longer_side: int = 960) -> Bytes:
    """The four panels, two by two, in the frame's proportions."""
    width, height = frames.size_of(rgb)
    scale = longer_side / 2 / max(width, height)
    return sheet(
        panels(rgb, result), 2, (max(1, round(width * scale)), max(1, round(height * scale)))
    )


def captioned(picture: Bytes, text: str) -> Bytes:
    marked = picture.copy()
    marked[:18] //= 3
    return cv2.putText(
        marked, text, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA
    )
