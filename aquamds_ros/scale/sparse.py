"""Scale, and a local correction of depth, from sparse 3-D points."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.scale.coarse_frame import SIZE, CoarseFrame
from aquamds_ros.scale.filter import Rank, ScaleEstimate
from aquamds_ros.scale.measurements import Points

FEWEST, MOST = 5, 250
_STD, _BIAS = 0.002, 0.01  # of the scale: small, since the correction is relative to this very one
_FADE = 0.5  # seconds
# Depth's error is modelled as a Gaussian process over place in the image and predicted depth, so
# that a correction does not leak across an edge. Lengths are in image widths and in log depth.
_LENGTHS = np.array([0.3, 0.3, 0.45], np.float32)
_NOISE = 0.02  # of the process's variance


class Correction(NamedTuple):
    """Maps of any one size."""

    log_depth: Floats  # to add
    explained: Floats  # the share of the depth's variance that the points take away

    def aged(self, seconds: float) -> "Correction | None":
        """The view moves on, so a correction fades."""
        share = math.exp(-seconds / _FADE)
        return (
            Correction(self.log_depth * share, self.explained * share**2) if share > 0.05 else None
        )


def from_points(
    points: Points, coarse: CoarseFrame, frame_from_points: Pose
) -> tuple[ScaleEstimate, Correction, Floats] | str:
    """The estimate, what to add to log depth besides, and the points on open water.

    `frame_from_points` is the camera's motion since they were measured, in the frame's unit.
    """
    given = np.asarray(points.xyz, np.float64).reshape(-1, 3)
    factor = 0.0
    # That motion in metres depends on the scale, and the scale a little on the motion.
    for _ in range(3 if frame_from_points.translation.any() else 1):
        xyz = frame_from_points.scaled(factor).transform(given)
        pixels, shown = coarse.locate(xyz)
        column, row = np.rint(pixels).astype(int).T
        chosen = np.flatnonzero(shown & coarse.surface[row, column])
        if len(chosen) < FEWEST or coarse.trusted.mean() < 0.03:
            return f"fewer than {FEWEST} of the points lie on surfaces in view"
        chosen = _at_most(chosen)
        pixels = pixels[chosen].astype(np.float32)
        predicted = cv2.remap(
            coarse.log_depth, pixels[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )[0]  # type: ignore[call-overload]
        residual = np.log(xyz[chosen, 2]) - predicted
        middle = float(np.median(residual))
        factor = math.exp(middle)
    residual -= middle
    if np.median(np.abs(residual)) > 0.4:
        return "the points do not fit the image"
    on_water = _at_most(np.flatnonzero(shown & ~coarse.surface[row, column]))
    correction = _interpolated(residual, pixels, predicted, coarse)
    return ScaleEstimate(middle, _STD, _BIAS, Rank.POINTS), correction, xyz[on_water]


def _at_most(indices: Floats) -> Floats:
    return indices[:: max(-(-len(indices) // MOST), 1)]


def _interpolated(
    residual: Floats, pixels: Floats, predicted: Floats, coarse: CoarseFrame
) -> Correction:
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
    kernel = _kernel(everywhere, places)
    # The nearest point alone gives a lower bound on what they all explain, at a tenth of the cost.
    explained = (kernel * (1 + noise.astype(np.float32)) ** -0.5).max(1) ** 2
    return Correction((kernel @ weights).reshape(SIZE[::-1]), explained.reshape(SIZE[::-1]))


def _kernel(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.exp(-np.sqrt(np.maximum(squares, 0, out=squares), out=squares), out=squares)
