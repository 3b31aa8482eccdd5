"""How the network's unit of depth changes from one frame to the next."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Mask
from aquamds_ros.scale.coarse_frame import SIZE, CoarseFrame

_SEARCH = 6  # pixels of SIZE that the view may move between frames
_GRID = np.mgrid[3 : SIZE[0] : 6, 3 : SIZE[1] : 6].reshape(2, -1).T  # the pixels that are followed
_LEAST_PAIRS = 40


def unit_change(before: CoarseFrame, after: CoarseFrame) -> float | None:
    """How much larger log depth is for the same metres. None if the scene is not the same."""
    still = before.trusted & after.trusted
    if not still.any() or not _same_scene(before, after):
        return None
    grown = _growth(before, after)
    if grown is not None:
        return grown
    # Bare sand gives nothing to follow, but stays about as far away as it was.
    return float(np.median((after.log_depth - before.log_depth)[still]))


def _same_scene(before: CoarseFrame, after: CoarseFrame) -> bool:
    inner = np.s_[_SEARCH:-_SEARCH, _SEARCH:-_SEARCH]
    x = y = _SEARCH
    # Bare sand has no texture to match; then the depths alone must agree.
    if max(after.texture[inner].std(), before.texture[inner].std()) > 1.5:
        match = cv2.matchTemplate(before.texture, after.texture[inner], cv2.TM_CCOEFF_NORMED)
        _, likeness, _, (x, y) = cv2.minMaxLoc(match)
        if likeness < 0.5:
            return False
    moved = np.s_[y : y + SIZE[1] - 2 * _SEARCH, x : x + SIZE[0] - 2 * _SEARCH]
    both = after.trusted[inner] & before.trusted[moved]
    if both.mean() < 0.03:
        return False
    change = (after.log_depth[inner] - before.log_depth[moved])[both]
    return bool(np.median(np.abs(change - np.median(change))) <= 0.15)


def _growth(before: CoarseFrame, after: CoarseFrame) -> float | None:
    """From the gaps between points that are followed, which no motion of the camera changes."""
    start = _GRID[before.trusted[_GRID[:, 1], _GRID[:, 0]]]
    if not len(start):
        return None
    zoom = len(before.grey) / SIZE[1]
    first = ((start + 0.5) * zoom - 0.5).astype(np.float32)
    last, found, misfit = cv2.calcOpticalFlowPyrLK(
        before.grey, after.grey, first, first.copy(), winSize=(8, 8), maxLevel=2
    )
    now, trusted = _points_at(after, (last + 0.5) / zoom - 0.5)
    followed = np.flatnonzero(trusted & (found[:, 0] > 0))
    followed = followed[np.argsort(misfit[followed, 0])[: len(followed) * 3 // 4]]
    was = before.points[start[:, 1], start[:, 0]]
    one, other = (followed[index] for index in np.triu_indices(len(followed), 1))
    gaps = [np.linalg.norm(points[one] - points[other], axis=1) for points in (was, now)]
    # A gap across the view is known far better than one along it.
    across = np.abs(was[one, 2] - was[other, 2]) < 0.35 * gaps[0]
    if across.sum() < _LEAST_PAIRS:
        return None
    return float(np.log(np.median(gaps[1][across] / gaps[0][across])))


def _points_at(coarse: CoarseFrame, pixels: Floats) -> tuple[Floats, Mask]:
    maps = np.dstack([coarse.points, coarse.trusted]).astype(np.float32)
    values = cv2.remap(maps, pixels[None], None, cv2.INTER_LINEAR)[0]  # type: ignore[call-overload]
    return values[:, :3], values[:, 3] > 0.99
