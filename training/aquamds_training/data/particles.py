"""What the snow finder learns from: real particles, drawn ones, and look-alikes that must stay."""

import cv2
import numpy as np
from torch import Tensor

from aquamds_ros.core.arrays import Bytes, Mask, Size, size_of
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_training.data.degrade import specks
from aquamds_training.data.overlays import draw_text

FAINTEST = 4  # levels above the background
_LARGEST = 9  # pixels across
_SMOOTH = 1.0  # the grain, in levels, under which a background is water, or as good as
_PROMINENCE = 6  # times the shadows round it; ripples and sand have both
_LASER = 3  # a dot with this many times as much of one colour as of the others is a laser's


def without_particles(rgb: Bytes, open_water: Mask | None) -> Bytes:
    """A photo with the small bright spots taken out of its open water and its smooth parts."""
    background = cv2.medianBlur(rgb, 11)
    excess = cv2.subtract(rgb, background)
    bright = excess.max(2) > FAINTEST
    # A median ignores the particles themselves, and shadows count since particles throw none.
    grain = cv2.medianBlur(cv2.cvtColor(cv2.absdiff(rgb, background), cv2.COLOR_RGB2GRAY), 15)
    shadows = cv2.blur(cv2.subtract(background, rgb).max(2).astype("f4"), (15, 15))
    empty = (grain <= _SMOOTH) & (shadows < _SMOOTH)
    if open_water is not None:
        empty |= cv2.erode(open_water.astype(np.uint8), np.ones((7, 7))).astype(bool) & (
            shadows < 2
        )
    count, components, boxes, _ = cv2.connectedComponentsWithStats(bright.astype(np.uint8))
    index = components.astype(np.int32, copy=False)
    owner = index[bright]
    light = np.sort([np.bincount(owner, channel, count) for channel in excess[bright].T], 0)
    prominent = excess.max(2)[bright] > FAINTEST + _PROMINENCE * shadows[bright]
    crowded = np.bincount(owner, ~empty[bright], count) > 0
    crowded |= np.bincount(owner, prominent, count) == 0
    found = (boxes[:, 2:4].max(1) <= _LARGEST) & ~crowded & (light[2] < _LASER * light[1])
    spots = cv2.dilate(found[index].astype(np.uint8), np.ones((3, 3))).astype(bool)
    return np.where(spots[..., None], background, rgb)


def real_particles(rng: Rng, layers: list[Bytes], size: Size) -> Bytes:
    """The light of some photos' particles, magnified, turned and brightened at random."""
    total: Bytes = np.zeros((*size[::-1], 3), np.uint8)
    for _ in range(rng.choice([0, 1, 2, 4]) if layers else 0):
        layer = layers[rng.integers(len(layers))]
        rows, columns = np.nonzero(layer[::2, ::2, 1] > FAINTEST)
        one = rng.integers(len(rows))
        centre = 2.0 * columns[one], 2.0 * rows[one]
        affine = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), log_uniform(rng, 0.8, 2.5))
        affine[:, 2] += rng.uniform(0, size) - centre
        light = cv2.warpAffine(layer, affine, size, borderMode=cv2.BORDER_WRAP)
        total = cv2.addWeighted(total, 1, light, log_uniform(rng, 0.8, 3), 0)
    return total


def drawn_particles(rng: Rng, image: Tensor, pixel: float) -> Tensor:
    """Flakes, a few large ones at the lens, and two clouds of small, dim, coloured specks."""
    light = specks(rng, image, pixel, chance=0.35)
    light = light + rng.uniform(1, 2.5) * specks(rng, image, 2.5 * pixel, chance=0.15, most=25)
    for _ in range(2):
        tint = np.exp(rng.normal(0, 0.35, (len(image), 3)) * rng.random((len(image), 1)))
        tint *= np.exp(rng.uniform(-1.8, 0.2, (len(image), 1))) / tint.max(1, keepdims=True)
        cloud = specks(rng, image, pixel * log_uniform(rng, 0.3, 0.7), chance=0.35, most=20)
        light = light + cloud * image.new_tensor(tint)[..., None, None]
    return light


def with_look_alikes(rng: Rng, image: Bytes) -> Bytes:
    """Sometimes with ropes, burnt-in text or laser dots, which the snow finder must leave alone."""
    side = max(size_of(image))
    layer: Bytes = np.zeros_like(image)
    along = np.linspace(-1, 1, 24)[:, None]
    for _ in range(rng.integers(1, 4) if rng.random() < 0.3 else 0):
        angle = rng.uniform(0, np.pi)
        path = rng.uniform(0, side, 2) + along * side * 1.5 * (np.cos(angle), np.sin(angle))
        path += along**2 * rng.normal(0, side / 4, 2)
        colour = rng.uniform(20, 140) * np.array([1 - sometimes(rng, 0.5, rng.random()), 1, 1])
        thickness = int(rng.choice([1, 2, 2, 3, 5, 9]))
        cv2.polylines(
            layer, [(path * 8).astype(np.int32)], False, colour.tolist(), thickness, cv2.LINE_AA, 3
        )
    if rng.random() < 0.2:
        draw_text(rng, layer, [rng.uniform(120, 255)] * 3, log_uniform(rng, 7, 28))
    if rng.random() < 0.15:
        radius, beam = log_uniform(rng, 1.5, 6), rng.uniform(0, 0.3, 3)
        beam[rng.integers(2)] = 1
        for x, y in rng.uniform(0, side, (rng.integers(1, 5), 2)):
            across, down = (np.arange(side, dtype="f4") - at for at in (x, y))
            glow = 1 / (1 + (across**2 + down[:, None] ** 2) / radius**2) ** 1.5
            dot = cv2.convertScaleAbs(glow[..., None] * (beam * rng.uniform(120, 500)).astype("f4"))
            layer = cv2.add(layer, dot[: len(layer), : layer.shape[1]])
    return cv2.add(image, cv2.GaussianBlur(layer, (0, 0), rng.uniform(0.3, 1)))
