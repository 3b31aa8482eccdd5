"""Images of results, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.core.result import Result
from aquamds_ros.depth.video_result import VideoResult

_TURBO = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(256, 1, 3)
_COLOURS = _TURBO[..., ::-1] * (np.arange(256) > 0)[:, None, None]  # RGB, with black for 0


def depth_image(depth: Floats) -> Bytes:
    """Red is near and blue is far, on a log scale. Open water and unknown depth are black."""
    with np.errstate(all="ignore"):
        logs = np.log(depth)
        known = np.isfinite(logs)
        sample = np.sort(logs[::6, ::6][known[::6, ::6]])
        near, far = (
            (sample[len(sample) // 100], sample[-1 - len(sample) // 100]) if len(sample) else (0, 0)
        )
        # A flat wall must look flat, so a small range is not stretched over all the colours.
        levels = 128 + ((far + near) / 2 - logs) * (215 / max(far - near, 0.7))
        return cv2.applyColorMap(levels.clip(8, 255).astype(np.uint8) * known, _COLOURS)


def normals_image(normals: Floats, depth: Floats) -> Bytes:
    """Facing left is red, up is green, the camera is blue. Black where there is no surface."""
    colours = cv2.convertScaleAbs(normals, alpha=-127.5, beta=127.5)
    return cv2.copyTo(colours, np.isfinite(depth).view(np.uint8))


def sheet(images: Sequence[Bytes], columns: int, cell: Size) -> Bytes:
    """The images in rows of `columns`, each resized to `cell`."""
    width, height = cell
    page = np.zeros((-(-len(images) // columns) * height, columns * width, 3), np.uint8)
    for index, image in enumerate(images):
        top, left = index // columns * height, index % columns * width
        page[top : top + height, left : left + width] = shrink(image, cell)
    return page


def panels(rgb: Bytes, result: Result | VideoResult) -> list[Bytes]:
    """Raw, enhanced, depth and normals."""
    depth = result.relative_depth
    return [rgb, result.enhanced, depth_image(depth), normals_image(result.normals, depth)]


def preview(rgb: Bytes, result: Result | VideoResult, longer_side: int = 960) -> Bytes:
    """The four panels, two by two, in the frame's proportions."""
    width, height = size_of(rgb)
    scale = longer_side / 2 / max(width, height)
    return sheet(
        panels(rgb, result), 2, (max(1, round(width * scale)), max(1, round(height * scale)))
    )


def captioned(image: Bytes, text: str) -> Bytes:
    marked = image.copy()
    marked[:18] //= 3
    return cv2.putText(
        marked, text, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA
    )
