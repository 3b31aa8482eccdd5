"""PHISWID's equations exactly as printed: slow, for checking and timing the fast code against."""

import numpy as np
from scipy import ndimage

from aquamds_synthesis import phiswid, spectra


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


def marine_snow(particles, shape):
    """Equations 9 to 13, filtering a whole image for each layer."""
    total, limits = np.zeros(shape), (-1, 64, 128, 192, 255)
    for kind, members in particles.items():
        for n in range(4):
            layer = np.zeros(shape)
            for x, y, distance in members:
                if limits[n] < distance <= limits[n + 1]:
                    layer[y, x] += phiswid.BRIGHTNESS
            layer = phiswid.GAINS[kind][n] * ndimage.gaussian_filter(
                layer, phiswid.SIGMAS[kind][n], mode="constant"
            )
            if kind == "V":
                layer = ndimage.convolve(layer, phiswid.edge_kernel(), mode="nearest")
            total += np.where(layer < phiswid.THRESHOLDS[kind], layer, phiswid.PLATEAUS[kind])
    return total


def synthesise(clean, depth, shift, particles, cameras):
    """Equation 14."""
    image = (
        colour_shift(clean, depth, shift, cameras) + marine_snow(particles, depth.shape)[..., None]
    )
    return image.clip(0, 255).round().astype(np.uint8)
