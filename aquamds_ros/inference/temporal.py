"""The restoration in video: steady over time, carried between runs, and with moving snow found."""

import math

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.warp import Warp
from aquamds_ros.inference.model import MAP_SIZE, Restoration

_SETTLING = 0.15  # seconds; the time constant of the colours
_SPECK = np.ones((7, 7), np.uint8)  # what this does not fit into is small enough to be snow
_NEAR = np.ones((3, 3), np.uint8)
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
    particles = cv2.resize(cv2.erode(old.margin, _NEAR), MAP_SIZE, interpolation=cv2.INTER_NEAREST)
    particles = warp(particles, cv2.INTER_NEAREST) if warp else particles
    margin = cv2.compare(particles, _PARTICLE, cv2.CMP_GT)  # type: ignore[call-overload]
    return old._replace(
        behind=cv2.medianBlur(cv2.resize(image, MAP_SIZE), 5),
        margin=cv2.resize(margin, size_of(image)),
    )


def with_moving_snow(
    restoration: Restoration, grey: Bytes, before: Bytes, warp: Warp | None
) -> Restoration:
    """Also remove the lone specks that the frame `before` did not show.

    The seabed's grain was there, moving with the scene. So were text and laser dots, in place.
    """
    specks, earlier = (cv2.morphologyEx(one, cv2.MORPH_TOPHAT, _SPECK) for one in (grey, before))
    earlier = cv2.resize(cv2.dilate(earlier, _NEAR), MAP_SIZE, interpolation=cv2.INTER_NEAREST)
    earlier = cv2.max(earlier, warp(earlier)) if warp else cv2.dilate(earlier, _NEAR)
    around = cv2.blur(cv2.resize(specks, MAP_SIZE), (9, 9))
    allowed = cv2.addWeighted(cv2.max(earlier, cv2.add(around, around)), 1.5, around, 0, _FAINTEST)
    scene = cv2.compare(specks, cv2.resize(allowed, size_of(grey)), cv2.CMP_LE)
    return restoration._replace(margin=cv2.min(restoration.margin, cv2.erode(scene, _NEAR)))
