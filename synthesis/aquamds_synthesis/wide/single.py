"""The wide mode for one image at a time, in NumPy arrays."""

import numpy as np
import torch

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_synthesis.draws import Rng
from aquamds_synthesis.tensors import to_batch, to_image
from aquamds_synthesis.wide.conditions import Conditions
from aquamds_synthesis.wide.water import Scenes, submerge

# The pose assumed for an image that comes without one: upright, and looking along x.
LEVEL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def typical_range(depth: Floats) -> float:
    """The median depth of what is not far away, in metres."""
    sample = depth[::4, ::4]
    surfaces = sample[np.isfinite(sample)]
    near = surfaces[surfaces < 25]
    return float(np.median(near if near.size else surfaces)) if surfaces.size else 5.0


def submerge_one(
    clean: Bytes, depth: Floats, camera: Camera, pose: Floats, conditions: Conditions, rng: Rng
) -> tuple[Bytes, Mask]:
    """The underwater image, and where it shows only water."""
    # Sums split between threads round differently, and the bytes would then depend on the cores.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        rays = camera.rays(size_of(clean))
        poses = torch.tensor(pose[None], dtype=torch.float32)
        scenes = Scenes(to_batch([clean]), to_batch([depth]), to_batch([rays]), poses)
        wet = submerge(scenes, [conditions], rng)
        return to_image(wet.image[0]), wet.open_water[0, 0].numpy()
    finally:
        torch.set_num_threads(threads)
