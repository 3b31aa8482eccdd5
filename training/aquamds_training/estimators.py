"""Anything that estimates from an image, behind one call: our models, checkpoints and teachers."""

from collections.abc import Callable
from typing import NamedTuple

from aquamds_ros import Camera, Pipeline
from aquamds_ros.core.arrays import Bytes, Floats


class Estimate(NamedTuple):
    """As in `Result`, with None for what the estimator does not do."""

    depth: Floats | None = None
    normals: Floats | None = None
    enhanced: Bytes | None = None
    confidence: Floats | None = None


Estimator = Callable[[Bytes, Camera], Estimate]


def of_pipeline(pipeline: Pipeline) -> Estimator:
    def estimate(rgb: Bytes, camera: Camera) -> Estimate:
        result = pipeline(rgb, camera)
        return Estimate(result.relative_depth, result.normals, result.enhanced, result.confidence)

    return estimate
