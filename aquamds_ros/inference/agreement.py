"""Comparing two back ends, so that a silently wrong engine or export is never used."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import BackendError
from aquamds_ros.inference.model import MAP_SIZE, WORK_SIZE
from aquamds_ros.inference.protocol import Backend

# The largest mean difference allowed in the image (as a share of white), in log depth, and in
# each of the other maps.
TOLERANCES = {"fp32": 0.004, "fp16": 0.02}


def probe(size: Size = WORK_SIZE) -> tuple[Bytes, Floats]:
    """A frame like a rough floor that fades into blue water, and its rays."""
    rng = np.random.default_rng(0)
    floor = sum(cv2.resize(rng.random((n, n), np.float32), size) for n in (6, 20, 60, 200)) / 4
    near = np.linspace(-0.3, 1, size[1]).clip(0)[:, None, None]
    rgb = np.atleast_3d(floor) * near * (130, 300, 270) + (1 - near) * (10, 90, 130)
    return rgb.clip(0, 255).astype(np.uint8), Camera.from_field_of_view(*size).rays(MAP_SIZE)


def check_agreement(candidate: Backend, reference: Backend, precision: str) -> None:
    rgb, rays = probe((640, 480))
    cases = {
        "a seabed": (rgb, True),
        "a large frame": (probe((1280, 720))[0], True),
        "a black frame": (np.zeros_like(rgb), False),
        "a white frame": (np.full_like(rgb, 255), False),
    }
    for case, (frame, full) in cases.items():
        results = [backend(frame, rays, full) for backend in (candidate, reference)]
        with np.errstate(all="ignore"):
            ours, theirs = (
                {"image": image / 255, **maps._asdict(), "depth": np.log(maps.depth)}
                for image, maps in results
            )
        for name in ours:
            difference = np.abs(ours[name] - theirs[name]).mean()
            if not difference <= TOLERANCES[precision]:
                raise BackendError(
                    f"{candidate.name} disagrees with {reference.name} on {case}: "
                    f"the {name} differs by {difference:.3g}, where "
                    f"{TOLERANCES[precision]} is allowed"
                )
