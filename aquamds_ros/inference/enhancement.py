"""How much of the model's restoration is applied, and where. It may change with every frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Mask, size_of
from aquamds_ros.core.errors import InputError
from aquamds_ros.inference.model import Restoration


@dataclass(frozen=True, eq=False)
class Enhancement:
    strength: float = 1.0  # of the change in colour and contrast; 0 leaves them as they are
    remove_snow: bool = True
    mask: Mask | None = None  # true where pixels stay as they are; covers the frame, at any size

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise InputError(f"the enhancement's strength must be 0 to 1, not {self.strength}")
        if self.mask is not None and (self.mask.ndim != 2 or not self.mask.size):
            raise InputError(f"a mask must be h x w, not {self.mask.shape}")

    @property
    def adjusts(self) -> bool:
        return self.strength < 1 or not self.remove_snow

    def adjust(self, restoration: Restoration) -> Restoration:
        """A restoration whose result lies `strength` of the way from the frame to the model's."""
        if not self.remove_snow:
            restoration = restoration._replace(margin=np.full_like(restoration.margin, 255))
        if self.strength == 1:
            return restoration
        share, identity = np.float32(self.strength), np.eye(3, dtype=np.float32)
        mix, gain = restoration.mix - identity, restoration.gain - 1
        # Weakening both the mix and the gain weakens their product twice. The offset makes up for
        # that, at its own resolution.
        colours = cv2.resize(restoration.behind, size_of(gain), interpolation=cv2.INTER_AREA)
        product = gain * cv2.transform(colours.astype(np.float32), mix)
        return restoration._replace(
            mix=identity + share * mix,
            gain=1 + share * gain,
            offset=share * (restoration.offset + (1 - share) * product),
        )

    def unmask(self, rgb: Bytes, enhanced: Bytes) -> Bytes:
        """Put the frame's own pixels back under the mask, in place."""
        if self.mask is None:
            return enhanced
        mask: Bytes = self.mask.astype(bool, copy=False).view(np.uint8)
        if size_of(mask) != size_of(rgb):
            mask = cv2.resize(mask, size_of(rgb), interpolation=cv2.INTER_NEAREST)
        return cv2.copyTo(rgb, mask, enhanced)


FULL = Enhancement()
