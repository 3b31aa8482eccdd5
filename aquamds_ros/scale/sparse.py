"""Scale, and a local correction of depth, from sparse 3-D points."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.scale.coarse_frame import SIZE, CoarseFrame
from aquamds_ros.scale.measurements import Points
from aquamds_ros.scale.ranging import ScaleEstimate

FEWEST, MOST = 5, 250
# Depth's error is modelled as a Gaussian process over place in the image and predicted depth, so
# that a correction does not leak across an edge. Lengths are in image widths and in log depth.
_LENGTHS = np.array([0.3, 0.3, 0.45], np.float32)
_NOISE = 0.02  # of the process's variance


def from_points(points: Points, coarse: CoarseFrame) -> tuple[ScaleEstimate, Floats] | str:
    """The estimate, and what to add to log depth besides, as a map of the coarse frame's size."""
    xyz = np.asarray(points.xyz, np.float64).reshape(-1, 3)
    pixels, shown = coarse.locate(xyz)
    column, row = np.rint(pixels).astype(int).T
    chosen = np.flatnonzero(shown & coarse.surface[row, column])
    if len(chosen) < FEWEST or coarse.trusted.mean() < 0.03:
        return f"fewer than {FEWEST} of the points lie on surfaces in view"
    chosen = chosen[:: -(-len(chosen) // MOST)]
    pixels = pixels[chosen].astype(np.float32)
    predicted = cv2.remap(
        coarse.log_depth, pixels[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )[0]  # type: ignore[call-overload]
    residual = np.log(xyz[chosen, 2]) - predicted
    middle = float(np.median(residual))
    residual -= middle
    if np.median(np.abs(residual)) > 0.4:
        return "the points do not fit the image"

    places = np.column_stack([pixels / SIZE[0], predicted]) / _LENGTHS
    covariance = _kernel(places, places)
    noise = np.full(len(places), _NOISE)
    for _ in range(2):
        inverse = np.linalg.inv(covariance + np.diag(noise))
        # Each point's error when it is left out exposes mismatches, and points that something
        # hides.
        left_out = inverse @ residual / inverse.diagonal()
        noise = _NOISE + (left_out / (0.06 + 5 * np.median(np.abs(left_out)))) ** 4
    weights = np.linalg.solve(covariance + np.diag(noise), residual).astype(np.float32)
    rows, columns = np.indices(SIZE[::-1], np.float32) / SIZE[0]
    everywhere = np.dstack([columns, rows, coarse.log_depth]).reshape(-1, 3) / _LENGTHS
    correction = (_kernel(everywhere, places) @ weights).reshape(SIZE[::-1])
    return ScaleEstimate(middle, 0.001), correction


def _kernel(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.exp(-np.sqrt(np.maximum(squares, 0, out=squares), out=squares), out=squares)
