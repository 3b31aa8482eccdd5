"""How alike photos are: to weigh sources by their variety, and to keep scoring images out."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.io.images import read_image

_SAME_SHOT = 0.8  # the correlation of fine detail, which also catches a fixed camera's other frames
_LIKENESS = 0.5  # the kernel's width, in standard deviations of each statistic


def _thumbnails(photos: list[Path]) -> list[Floats]:
    def thumbnail(path: Path) -> Floats:
        return cv2.resize(read_image(path), (64, 48), interpolation=cv2.INTER_AREA).astype("f4")

    with ThreadPoolExecutor() as pool:
        return list(pool.map(thumbnail, photos))


def _detail(thumbnail: Floats, sigma: float) -> Floats:
    grey = thumbnail.mean(2)
    return grey - cv2.GaussianBlur(grey, (0, 0), sigma)


def copies(photos: list[Path], others: list[Path]) -> set[Path]:
    ours, theirs = (
        unit(np.array([_detail(thumbnail, 3).ravel() for thumbnail in _thumbnails(paths)]))
        for paths in (photos, others)
    )
    return {photos[index] for index in np.flatnonzero((ours @ theirs.T).max(1) > _SAME_SHOT)}


def variety(photos: list[Path]) -> Floats:
    """A weight for each photo. A site's n shots, alike in colour and texture, count as sqrt(n)."""
    looks = []
    for thumbnail in _thumbnails(photos):
        regions = [cv2.resize(thumbnail, (2, 2), interpolation=cv2.INTER_AREA)]
        regions += [thumbnail.std((0, 1)), np.abs(_detail(thumbnail, 1)).mean(keepdims=True)]
        looks.append(np.log(np.concatenate([x.ravel() for x in regions]) + 3))
    scaled = (looks - np.mean(looks, 0)) / (np.std(looks, 0) + 1e-6) / _LIKENESS
    squares = (scaled**2).sum(1)
    distances = (squares[:, None] + squares - 2 * scaled @ scaled.T) / scaled.shape[1]
    return np.exp(-2 * distances).sum(1) ** -0.5
