"""What the pipelines ask of a back end."""

from abc import ABC, abstractmethod

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.images import at_least_two_pixels, shrink
from aquamds_ros.inference.enhancement import FULL, Enhancement
from aquamds_ros.inference.model import MAP_SIZE, WORK_SIZE, Geometry, Restoration, grouped
from aquamds_ros.inference.restoration import restore


class Backend(ABC):
    """A subclass runs the model, and may do the rest faster. Arrays returned are the caller's."""

    name: str

    @abstractmethod
    def outputs(self, image: Bytes, rays: Floats) -> list[Floats]:
        """The model's OUTPUTS for its INPUTS."""

    def infer(self, image: Bytes, rays: Floats) -> tuple[Restoration, Geometry]:
        """The model alone, on an image of WORK_SIZE."""
        return grouped(self.outputs(image, rays))

    def restore(self, rgb: Bytes, restoration: Restoration) -> Bytes:
        """Apply a restoration, which may have come from an earlier frame, at any size."""
        return restore(rgb, restoration)

    def __call__(
        self, rgb: Bytes, rays: Floats, full_resolution: bool, enhancement: Enhancement = FULL
    ) -> tuple[Bytes, Geometry]:
        """The enhanced image, at the frame's size or else the maps', and the maps."""
        image = shrink(rgb, WORK_SIZE)
        restoration, geometry = self.infer(image, rays)
        raw = at_least_two_pixels(rgb) if full_resolution else image
        enhanced = enhancement.unmask(raw, self.restore(raw, enhancement.adjust(restoration)))
        if not full_resolution:
            return shrink(enhanced, MAP_SIZE), geometry
        return enhanced[:, : rgb.shape[1]], geometry
