"""What the network makes of one frame."""

from dataclasses import dataclass

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.images import shrink

OPEN_WATER = 0.5  # the probability above which relative depth is +inf


@dataclass(frozen=True)
class Result:
    """The h x w maps cover the whole frame, whatever its shape."""

    enhanced: Bytes  # H x W x 3, RGB
    relative_depth: Floats  # h x w: z up to one factor; +inf on open water
    normals: Floats  # h x w x 3: unit, optical frame, facing the camera
    confidence: Floats  # h x w in 0..1: how far to trust relative_depth, be it finite or +inf
    open_water: Floats  # h x w in 0..1: the probability that the pixel shows only water

    @property
    def enhanced_small(self) -> Bytes:
        """At the maps' size."""
        return shrink(self.enhanced, size_of(self.relative_depth))
