"""The restoration in video: steady over time, carried between runs, and with moving snow found."""

import math

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.pixels import RING
from aquamds_ros.core.warp import Warp
from aquamds_ros.inference.model import MAP_SIZE, Restoration

_SETTLING = 0.15  # seconds; the time constant of the colours
_SPECK = np.ones((11, 11), np.uint8)  # what this does not fit into is small enough to be snow
_NEAR, _FRINGE, _FLAKE = (np.ones((side, side), np.uint8) for side in (3, 5, 7))
_FAINTEST = 6  # grey levels
_PARTICLE = 16  # the model's margin, below which it has found one


def steadied(new: Restoration, old: Restoration, elapsed: float) -> Restoration:
    """The model's colours differ a little from frame to frame, which would show as flicker."""
    kept = np.float32(math.exp(-elapsed / _SETTLING))
    return new._replace(
        mix=new.mix + kept * (old.mix - new.mix),
        gain=new.gain + kept * (old.gain - new.gain),
        offset=new.offset + kept * (old.offset - new.offset),
    )


def carried_colours(old: Restoration, warp: Warp | None) -> Restoration:
    return old._replace(gain=warp(old.gain), offset=warp(old.offset)) if warp else old


def carried_snow(old: Restoration, warp: Warp | None, image: Bytes) -> Restoration:
    """For a later `image`, which keeps of the model's margin only the particles that it found."""
    margin, behind = cv2.resize(old.margin, MAP_SIZE), old.behind
    if warp:
        margin, behind = warp(margin, cv2.INTER_NEAREST), warp(behind)
    margin[margin > _PARTICLE] = 255
    # Whatever is larger than a flake, such as a fish that has swum in, must not be dimmed.
    large = cv2.morphologyEx(cv2.resize(image, MAP_SIZE), cv2.MORPH_OPEN, _FLAKE)
    return old._replace(behind=cv2.max(behind, large), margin=cv2.resize(margin, size_of(image)))


class Specks:
    """What is small and bright in a grey image."""

    def __init__(self, grey: Bytes) -> None:
        excess = cv2.dilate(cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _SPECK), _NEAR)
        self._peaks = cv2.resize(excess, MAP_SIZE, interpolation=cv2.INTER_NEAREST)

    def of_scene(self, restoration: Restoration) -> Bytes:
        """Their brightness, but for those that the model took for snow in this image."""
        return self._peaks * (
            cv2.erode(cv2.resize(restoration.margin, MAP_SIZE), _NEAR) > _PARTICLE
        )

    def with_snow(self, restoration: Restoration, before: Bytes, warp: Warp | None) -> Restoration:
        """Also remove the lone specks that were not `of_scene` in an earlier frame.

        The seabed's grain was there, moving with the scene. So were text and laser dots, in place.
        A rope goes on through the ring round any part of it.
        """
        moved = warp(before) if warp else cv2.dilate(before, _NEAR)
        rival = cv2.max(cv2.max(before, moved), cv2.dilate(self._peaks, RING))
        allowed = cv2.convertScaleAbs(rival, alpha=1.5, beta=_FAINTEST)
        scene = cv2.erode(cv2.compare(self._peaks, allowed, cv2.CMP_LE), _FRINGE)
        margin = cv2.min(restoration.margin, cv2.resize(scene, size_of(restoration.margin)))
        return restoration._replace(margin=margin)
