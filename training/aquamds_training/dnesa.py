"""DNESA (AquaMDS algorithm 1): scores each teacher's depth and normals against the image."""

from collections.abc import Sequence

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats

WEIGHTS = {
    "depth_edge_consistency": 0.3,
    "depth_local_variance": -0.2,  # as in the algorithm; the prose would negate it twice
    "depth_complexity": 0.2,
    "depth_sharpness": 0.3,
    "normal_edge_consistency": 0.4,
    "normal_orientation_variance": 0.4,
    "normal_sharpness": 0.2,
}
_WINDOW = (5, 5)


def _edges(values: Floats) -> Floats:
    squares = sum(
        np.atleast_3d(cv2.Sobel(values, cv2.CV_32F, *order, scale=1 / 8)) ** 2
        for order in ((1, 0), (0, 1))
    )
    return np.sqrt(np.sum(squares, axis=2))


def edge_consistency(edges: Floats, image_edges: Floats) -> float:
    """The paper's undefined intersection, read as the overlap of two maps that each sum to one."""
    return float(np.minimum(*(x / (x.sum() + 1e-12) for x in (edges, image_edges))).sum())


def metrics(rgb: Bytes, depth: Floats, normals: Floats) -> dict[str, float]:
    """The three have one size. Depth is normalised as disparity, so that open water is simply 0."""
    disparity = np.nan_to_num(1 / depth)
    disparity = (disparity - disparity.min()) / (np.ptp(disparity) + 1e-12)
    image_edges = _edges(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    depth_edges, normal_edges = _edges(disparity), _edges(normals)
    values = (
        edge_consistency(depth_edges, image_edges),
        np.mean(cv2.blur(disparity**2, _WINDOW) - cv2.blur(disparity, _WINDOW) ** 2),
        depth_edges.mean(),
        depth_edges.max(),
        edge_consistency(normal_edges, image_edges),
        np.mean(1 - normals @ normals.mean((0, 1))),
        normal_edges.max(),
    )
    return dict(zip(WEIGHTS, map(float, values), strict=True))


def scores(candidates: Sequence[dict[str, float]]) -> Floats:
    """The metrics have no common range, so each is divided by its largest value for the image."""
    table = np.array([[candidate[name] for name in WEIGHTS] for candidate in candidates])
    return table / (np.abs(table).max(0) + 1e-12) @ np.array(list(WEIGHTS.values()))
