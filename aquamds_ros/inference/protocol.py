"""What the pipeline asks of a back end."""

from typing import Protocol

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.inference.model import Geometry


class Backend(Protocol):
    name: str

    def __call__(self, rgb: Bytes, rays: Floats, full_resolution: bool) -> tuple[Bytes, Geometry]:
        """The restored image, at the frame's size or else the maps', and the maps.

        The arrays are the caller's to keep.
        """
