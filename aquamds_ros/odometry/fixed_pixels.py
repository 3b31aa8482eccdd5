"""Parts of the image that are not the scene: letterbox bars, text, a dome's rim, the vehicle."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Mask
from aquamds_ros.core.warp import Warp

_WINDOW = (5, 5)
_TEXTURE = 4  # mean levels of fine detail, below which a patch says nothing
_SURE, _MOST = 3, 6  # the score at which a pixel is fixed, and at which it stops rising
_PERIOD = 0.6  # seconds between comparisons, unless the camera moves far sooner
_NEAR = np.ones((3, 3), np.uint8)
_BLACK = 24
_BAR_NOISE = 4
_BAR_STEP = 12  # levels from a bar to the picture


class FixedPixels:
    """A pixel's score rises when its detail stays put while the scene moves, and falls if not."""

    def __init__(self) -> None:
        self.mask: Mask | None = None  # None while there are none
        self._time = -np.inf
        self._detail: Bytes | None = None
        self._score: Bytes = np.zeros(0, np.uint8)

    def is_due(self, time: float, has_moved: bool) -> bool:
        return has_moved or time - self._time > _PERIOD

    def update(self, grey: Bytes, time: float, warp: Warp | None) -> None:
        """`warp` is the camera's motion since the last update, or None if that is unknown."""
        before, self._detail, self._time = self._detail, _fine_detail(grey), time
        fixed = _bars(grey)
        if before is None:
            self._score = np.zeros(grey.shape, np.uint8)
        else:
            changed = self._compare(before, self._detail, warp)
            if self._score.max() >= _SURE:
                fixed |= _filled(self._score >= _SURE, changed)
        self.mask = fixed if fixed.any() else None

    def _compare(self, before: Bytes, now: Bytes, warp: Warp | None) -> Mask:
        def difference(one: Bytes, other: Bytes) -> Bytes:
            return cv2.blur(cv2.absdiff(one, other), _WINDOW)

        flat = np.full_like(now, 128)
        texture = np.maximum(difference(now, flat), difference(before, flat))
        change = difference(now, before)
        same = (texture >= _TEXTURE) & (change < texture // 2)
        changed = (texture >= _TEXTURE // 2) & (change > texture - texture // 4)
        if warp:
            # A pipe that is followed, or what lies dead ahead, stays put as part of the scene.
            same &= warp.shown(now.shape[::-1]) & (difference(now, warp(before)) > texture)
        elif changed.sum() < max(2 * same.sum(), 0.02 * same.size):
            same[:] = False
        score = cv2.subtract(self._score + same, changed.view(np.uint8))
        self._score = np.minimum(score, _MOST)
        return changed


def _fine_detail(grey: Bytes) -> Bytes:
    return cv2.addWeighted(grey, 1, cv2.blur(grey, _WINDOW), -1, 128)


def _filled(edges: Mask, changed: Mask) -> Mask:
    """The edges with the gaps between letters, and the unchanging areas that they enclose."""
    joined = cv2.morphologyEx(edges.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 11), np.uint8))
    joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, _NEAR)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - joined, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    enclosed = (np.bincount(labels[changed].astype(int), minlength=count) < 0.02 * areas) & (
        areas < edges.size / 4
    )
    enclosed[0] = True  # the edges themselves
    return cv2.dilate(enclosed.take(labels.astype(int)).view(np.uint8), _NEAR).view(bool)


def _bars(grey: Bytes) -> Mask:
    """Black rows or columns at an edge of the image, which end in a step."""
    bars = np.zeros(grey.shape, bool)
    for turns in range(4):
        lines, marks = np.rot90(grey, turns), np.rot90(bars, turns)
        if np.median(lines[0]) > _BLACK:
            continue
        low, middle, high = np.percentile(lines[: len(lines) // 3, ::4], (10, 50, 80), axis=1)
        width = int(np.argmin((high <= _BLACK) & (high - low <= _BAR_NOISE)))
        if width and middle[width : width + 2].max() > middle[0] + _BAR_STEP:
            marks[: width + 1] = True
    return bars
