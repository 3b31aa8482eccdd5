"""PHISWID's equations written out: slow, for checking and timing the fast code against."""

import numpy as np
from scipy import ndimage

from aquamds_synthesis import spectra

# Table VII, copied from the paper and not from the code under test: sigmas, gains, threshold.
# The last of each row, and D, are not in the paper.
TABLE = {
    "H": ((7, 5, 3, 3), (80, 100, 150, 200), 80, 97),
    "V": ((7, 5, 4, 4), (70, 80, 120, 150), 28, 28),
}
D, ALPHA = 100, 0.2


def colour_shift(clean, depth, shift, cameras):
    """Equations 1 to 5, with an integral for every pixel."""
    beta, vertical = spectra.attenuation(shift.water_type), shift.vertical
    horizontal = 0.5 + 13.5 * (depth - depth.min()) / (depth.max() - depth.min())
    shifted = np.empty(clean.shape)
    for channel, response in enumerate(cameras[shift.camera]):
        light = response * spectra.SUNLIGHT
        at_depth = (light * np.exp(-beta * vertical)).sum()
        at_camera = (light * np.exp(-beta * (vertical + horizontal[..., None]))).sum(-1)
        beta_vertical = np.log(light.sum() / at_depth) / vertical
        beta_horizontal = np.log(at_depth / at_camera) / horizontal
        down, across = np.exp(-beta_vertical * vertical), np.exp(-beta_horizontal * horizontal)
        shifted[..., channel] = down * across * clean[..., channel] + 255 * shift.background[
            channel
        ] * down * (1 - across)
    return shifted


def laplacian(image):
    """The five-point Laplacian and the diagonal one, blended by the table's 0.2."""
    diagonal = ndimage.convolve(image, [[1, 0, 1], [0, -4, 0], [1, 0, 1]])
    return ((1 - ALPHA) * ndimage.laplace(image) + ALPHA * diagonal) / (1 + ALPHA)


def marine_snow(particles, shape):
    """Equations 9 to 13, filtering a whole image for each layer."""
    total, limits = np.zeros(shape), (-1, 64, 128, 192, 255)
    for kind, members in particles.items():
        sigmas, gains, threshold, constant = TABLE[kind]
        for n in range(4):
            layer = np.zeros(shape)
            for x, y, distance in members:
                if limits[n] < distance <= limits[n + 1]:
                    layer[y, x] += D
            layer = gains[n] * ndimage.gaussian_filter(layer, sigmas[n], mode="constant")
            layer = np.where(layer < threshold, layer, constant)
            total += layer - laplacian(layer) if kind == "V" else layer
    return total


def synthesise(clean, depth, shift, particles, cameras):
    """Equation 14."""
    image = (
        colour_shift(clean, depth, shift, cameras) + marine_snow(particles, depth.shape)[..., None]
    )
    return image.clip(0, 255).round().astype(np.uint8)
