"""A user's mask of the parts of the frame that are not the scene."""

from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import Mask
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.io import codecs


def read_mask(path: Path) -> Mask:
    """True on the scene: where the image is not black. What is transparent counts as white."""
    with about(path):
        pixels = np.atleast_3d(codecs.decode(path.read_bytes()))
        # Half the brightest suits masks of 0 and 1, of 16 bits, and with JPEG's ringing.
        brightness = pixels[..., :3].max(-1)
        scene = brightness > brightness.max() / 2
        if pixels.shape[2] == 4:
            scene |= pixels[..., 3] <= pixels[..., 3].max() / 2
        if scene.all() or not scene.any():
            hidden = "nothing" if scene.any() else "everything"
            raise InputError(f"the mask hides {hidden}; paint the scene white and the rest black")
    return scene
