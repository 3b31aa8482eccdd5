"""Depth with its expected error."""

from typing import NamedTuple

import numpy as np

from aquamds_ros.core.arrays import Floats

HALVING_ERROR = 0.2  # confidence halves for each such error in log depth
_OPEN_WATER_STD = 1.0  # where the network sees no surface, its depth says only "far"
_AGREEMENT = 3.0  # standard deviations within which two measurements are of one surface


class DepthMap(NamedTuple):
    """Two h x w maps that cover the image. `log_depth` is finite everywhere."""

    log_depth: Floats
    std: Floats  # of log_depth; +inf where nothing is known

    @classmethod
    def from_network(cls, depth: Floats, confidence: Floats, open_water: Floats) -> "DepthMap":
        farthest = depth.max(where=np.isfinite(depth), initial=1e-3)
        std = np.float32(-HALVING_ERROR) * np.log2(np.clip(confidence, 1e-3, 0.99))
        return cls(
            np.log(np.clip(depth, 1e-3, farthest)),
            np.maximum(std, np.float32(_OPEN_WATER_STD) * open_water**2),
        )

    def merged(self, other: "DepthMap") -> "DepthMap":
        """Two measurements as one: their mean where they agree, and otherwise the surer.

        They share a camera's pose and an image, so the mean is no surer than the surer one.
        """
        mine, theirs = self.std**-2, other.std**-2
        total = mine + theirs + np.float32(1e-12)
        gap = other.log_depth - self.log_depth
        conflict = gap * gap * mine * theirs > _AGREEMENT**2 * total
        share = np.where(conflict, theirs > mine, theirs / total)
        std = np.minimum(self.std, other.std)
        return DepthMap(
            self.log_depth + share * gap,
            np.where(conflict, np.maximum(std, np.abs(gap) / _AGREEMENT), std),
        )
