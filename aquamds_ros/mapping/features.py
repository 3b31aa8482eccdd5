"""RootSIFT, for views that are too far apart to track between."""

from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of

_CONTRAST = 0.02  # half of OpenCV's, for bare sand
_LENGTH = 512  # of a descriptor, as bytes
_RATIO = 0.85
_TWIN = 0.945  # a cosine; on reef, rock and sand the likest other feature has 0.89 to 0.93


class Features(NamedTuple):
    pixels: Floats  # n x 2, the strongest first
    descriptors: Floats  # n x 128 uint8


def describe(grey: Bytes, count: int, scene: Mask | None = None) -> Features:
    sift = cv2.SIFT_create(count, contrastThreshold=_CONTRAST)  # type: ignore[attr-defined]
    mask = None if scene is None else cv2.resize(scene.astype(np.uint8), size_of(grey))
    keypoints, descriptors = sift.detectAndCompute(grey, mask)
    if not keypoints:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
    order = np.argsort([-keypoint.response for keypoint in keypoints], kind="stable")
    # OpenCV doubles the image first, and reports every point a quarter of a pixel too far.
    pixels = np.array([keypoint.pt for keypoint in keypoints], np.float32) - 0.25
    descriptors = cv2.convertScaleAbs(
        _LENGTH * np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1))
    )
    return Features(pixels[order], descriptors[order])


def match(first: Features, second: Features) -> Floats:
    """k x 2 indices of mutual nearest neighbours that pass Lowe's ratio test."""
    if min(len(first.pixels), len(second.pixels)) < 2:
        return np.empty((0, 2), int)
    cosines = _unit(first.descriptors) @ _unit(second.descriptors).T
    rows, columns = np.arange(len(cosines)), cosines.argmax(1)
    best = cosines[rows, columns]
    mutual = best >= cosines.max(0)[columns]
    cosines[rows, columns] = 0
    distinct = 1 - best < _RATIO**2 * (1 - cosines.max(1))
    return np.column_stack([rows, columns])[mutual & distinct]


def is_repetitive(descriptors: Floats) -> bool:
    """Whether most features have a twin in their own image, as on tiles or a net."""
    strongest = _unit(descriptors[:500])
    cosines = strongest @ strongest.T
    np.fill_diagonal(cosines, 0)
    return len(cosines) > 0 and bool(np.median(cosines.max(1)) > _TWIN)


def _unit(descriptors: Bytes) -> Floats:
    rows = descriptors.astype(np.float32)
    return rows / np.sqrt(np.einsum("nc,nc->n", rows, rows) + 1)[:, None]
