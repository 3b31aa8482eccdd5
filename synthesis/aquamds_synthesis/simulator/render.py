"""A scene seen from a pose, as it would look with the water taken away."""

from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, unit
from aquamds_synthesis.simulator.materials import shade
from aquamds_synthesis.simulator.scene import Scene
from aquamds_synthesis.spectra import GAMMA

_BLOCK = 4  # shadow rays differ within a block of pixels, and are averaged over it


class View(NamedTuple):
    clean: Bytes
    depth: Floats  # z in metres; inf on open water
    normals: Floats  # optical frame; zero on open water


def _spiral(shape: tuple[int, ...]) -> Floats:
    """h x w x 3 offsets that cover the unit disc evenly within every block."""
    order = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])
    radius, angle = np.sqrt((order + 0.5) / order.size), order * 2.4
    block = np.dstack([radius * np.cos(angle), radius * np.sin(angle), 0 * radius]).astype("f4")
    return np.tile(block, (shape[0] // _BLOCK + 1, shape[1] // _BLOCK + 1, 1))[
        : shape[0], : shape[1]
    ]


def _reaches(scene: Scene, points: Floats, hit: Floats, light: Floats, spread: float) -> Floats:
    """The share of a disc-shaped light that each point sees."""
    lit = np.zeros(hit.shape, np.float32)
    lit[hit] = ~scene.blocked(points[hit], (light + spread * _spiral(hit.shape))[hit])
    return cv2.blur(lit, (_BLOCK, _BLOCK)) / (cv2.blur(hit.astype("f4"), (_BLOCK, _BLOCK)) + 1e-6)


def render(scene: Scene, camera: Camera, pose: Floats) -> View:
    """`pose` is 4 x 4, from the optical frame to the world."""
    rotation, position = pose[:3, :3].astype(np.float32), pose[:3, 3].astype(np.float32)
    rays = camera.rays((camera.width, camera.height))
    directions = np.dstack([rays, np.ones_like(rays[..., 0])]) @ rotation.T
    depth, normals, material = scene.cast(position, directions)
    hit = np.isfinite(depth)
    z = np.where(hit, depth, np.float32(1))
    points = position + directions * z[..., None]
    facing = np.abs(np.einsum("hwc,hwc->hw", normals, directions))
    footprint = z / camera.fx / np.sqrt(np.maximum(facing, 0.05))
    albedo, bumped = shade(scene.materials, material, points, normals, footprint)

    points += normals * (0.01 + 0.003 * z[..., None])
    # Under water, daylight comes mostly from overhead.
    sky = _reaches(scene, points, hit, unit(0.6 * normals + np.array([0, 0, 1], "f4")), 1.5)
    light = (scene.ambient + sky) * (scene.ambient + 0.22 * (1 + bumped[..., 2]) ** 2)
    light *= 1 - scene.sunshine
    if scene.sunshine:
        sun = _reaches(scene, points, hit, scene.sun, 0.08)
        light += scene.sunshine * sun * np.maximum(bumped @ scene.sun, 0)
    linear = albedo * (light * hit)[..., None]
    if hit.any():
        linear *= 0.6 / max(float(np.percentile(linear[hit][::7], 98)), 0.05)
    clean = cv2.convertScaleAbs(cv2.pow(linear, 1 / GAMMA), alpha=255)
    return View(clean, depth, normals @ rotation * hit[..., None])
