"""What is done to a batch of images, other than putting it under synthetic water."""

import cv2
import numpy as np
import torch
from torch import Tensor

from aquamds_ros.core.arrays import Bytes
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_synthesis.rgbd import NOMINAL_DEPTH
from aquamds_synthesis.tensors import resize
from aquamds_synthesis.wide import snow
from aquamds_synthesis.wide.sensor import luminance


def _drawn(values: object, like: Tensor) -> Tensor:
    return like.new_tensor(np.asarray(values)).view(len(like), -1, 1, 1)


def _noisy(rng: Rng, image: Tensor, most: float) -> Tensor:
    generator = torch.Generator(image.device).manual_seed(int(rng.integers(2**31)))
    grain = torch.randn(image[:, :1].shape, generator=generator, device=image.device)
    return (image + grain * _drawn(most * rng.random(len(image)) ** 2, image)).clamp(0, 1)


def repainted(rng: Rng, clean: Bytes) -> Bytes:
    """A simulated view with livelier colours, and sometimes as smooth as fine sand or mud.

    Without the first, a network learns to drain colour. Without the second, it takes any surface
    with no texture for open water.
    """
    smoothing = rng.random()
    if smoothing < 0.13:
        clean = cv2.bilateralFilter(clean, 7, rng.uniform(30, 120), 3)
    elif smoothing < 0.26:
        plain = cv2.medianBlur(clean, int(rng.choice([11, 21, 41])))
        differs = cv2.cvtColor(cv2.absdiff(clean, plain), cv2.COLOR_RGB2GRAY)
        kept = (differs / np.float32(rng.uniform(15, 35)) - 0.7).clip(0.03, 1)
        clean = cv2.blendLinear(clean, plain, kept, 1 - kept)
    mean = np.array(cv2.mean(clean)[:3]) + 1
    own = np.eye(3) - np.outer(mean, np.ones(3)) / mean.sum()  # what differs from the mean hue
    return cv2.transform(clean, np.eye(3) + own * sometimes(rng, 0.6, rng.uniform(0, 1.6)))


def _beam(rng: Rng, image: Tensor) -> Tensor:
    """For some images, light that falls off from a point, as a lamp's does or a wide lens's."""
    y, x = (torch.linspace(-1, 1, side, device=image.device) for side in image.shape[2:])
    across, down = _drawn(rng.normal(0, 0.3, (len(image), 2)), image).split(1, 1)
    strength = _drawn([sometimes(rng, 0.25, rng.uniform(0, 0.8)) for _ in image], image)
    return 1 / (1 + strength * ((x - across) ** 2 + (y[:, None] - down) ** 2))


def jitter(rng: Rng, image: Tensor, depth: Tensor) -> Tensor:
    """Other light on a real photo: more haze, less red, another exposure, sometimes no colour."""
    count = len(image)
    haze = _drawn([sometimes(rng, 0.4, rng.uniform(0, 0.5)) for _ in range(count)], image)
    far = 1 - torch.exp(-haze * depth.nan_to_num(NOMINAL_DEPTH, 30) / NOMINAL_DEPTH)
    veil = image.mean((2, 3), keepdim=True) * _drawn(
        rng.uniform((0.2, 0.6, 0.6), 1.2, (count, 3)), image
    )
    gains = np.exp(rng.normal(0, 0.1, (count, 3)) + rng.normal(-0.2, 0.3, (count, 1)).clip(max=0.2))
    gains *= [[1 - sometimes(rng, 0.15, rng.uniform(0.3, 0.7))] for _ in range(count)]  # gloom
    gains[:, 0] *= [1 - sometimes(rng, 0.3, rng.random()) for _ in range(count)]
    gamma = _drawn(np.exp(rng.normal(0.05, 0.22, count)), image)
    image = ((torch.lerp(image, veil, far) + 1e-3).log() * gamma).exp() * _drawn(gains, image)
    image = image * _beam(rng, image)
    return _noisy(
        rng, torch.lerp(image, luminance(image), _drawn(rng.random(count) < 0.05, image)), 0.012
    )


def blank(rng: Rng, image: Tensor, snowy: bool) -> Tensor:
    """Black, blinded or silted out: nothing of the scene is left."""
    count = len(image)
    kind = rng.integers(4, size=(count, 1))
    tint = rng.uniform(0.05, 0.8, (count, 1)) * np.exp(
        rng.normal(0, 0.4 * rng.random(), (count, 3))
    )
    colour = np.select([kind == 0, kind == 1], [tint * 0.06 * rng.random(), 0.9 + tint / 3], tint)
    side = int(rng.integers(2, 9))
    clouds = image.new_tensor(rng.normal(1, 0.12 * rng.random() ** 2, (count, 1, side, side)))
    trace = (image - 0.4) * _drawn(0.04 * rng.random(count) ** 2, image)
    flat = _drawn(colour, image) * (resize(clouds, image.shape) + trace)
    if snowy and rng.random() < 0.3:
        flat = flat + specks(rng, flat, image.shape[3] / 512)
    return _noisy(rng, flat, 0.03)


def specks(rng: Rng, image: Tensor, pixel: float, chance: float = 0.75, most: float = 40) -> Tensor:
    """Snow in front of everything, slightly tinted, in the share `chance` of the images."""
    height, width = image.shape[-2:]
    particles = [
        snow.draw_particles(
            rng,
            round(
                sometimes(rng, chance, log_uniform(rng, most / 20, most))
                * width
                * height
                / pixel**2
                / 1e4
            ),
            width,
            height,
            pixel * log_uniform(rng, 0.8, 1.6),
            sometimes(rng, 0.2, rng.uniform(0, 5)),
        )
        for _ in image
    ]
    colour = image.mean((2, 3), keepdim=True) + 0.05
    tint = _drawn([sometimes(rng, 0.3, rng.uniform(0, 0.5)) for _ in image], image)
    layer = snow.splat(particles, torch.full_like(image[:, :1], torch.inf))
    return layer * (1 + tint * (colour / colour.amax(1, keepdim=True) - 1))
