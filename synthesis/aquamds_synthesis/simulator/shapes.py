"""Batches of surfaces. Each is a grid of points, count x rows x columns x 3, with z up."""

import numpy as np
from scipy.spatial.transform import Rotation

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng


def spheres(count: int, rows: int) -> Floats:
    down = np.linspace(0.01, np.pi - 0.01, rows)[:, None]
    around = np.linspace(0, 2 * np.pi, rows * 3 // 2)
    parts = np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)
    return np.repeat(np.stack(np.broadcast_arrays(*parts), -1)[None], count, 0).astype(np.float32)


def _project(grids: Floats, directions: Floats) -> Floats:
    """Each grid's points against its own count x 3 x n directions."""
    flat = grids.reshape(len(grids), -1, 3) @ directions.astype(np.float32)
    return flat.reshape(*grids.shape[:3], -1)


def waves(rng: Rng, grids: Floats, frequency: float) -> Floats:
    """Smooth noise of about unit variance at each point, different for each grid."""
    phase = rng.uniform(0, 7, (len(grids), 1, 1, 6)).astype(np.float32)
    angles = _project(grids, rng.normal(0, frequency, (len(grids), 3, 6))) + phase
    return np.sin(angles) @ np.full((6, 1), 0.58, np.float32)


def rocks(rng: Rng, count: int, rows: int, roughness: float, facets: int) -> Floats:
    """Unit boulders: spheres cut by `facets` planes, then made lumpy."""
    grids = spheres(count, rows)
    if facets:
        planes = rng.normal(size=(count, 3, facets))
        planes /= np.linalg.norm(planes, axis=1, keepdims=True) * rng.uniform(0.55, 0.95, facets)
        grids = grids / np.maximum(_project(grids, planes).max(-1, keepdims=True), 0.9)
    lumps = 0.13 * waves(rng, grids, 1.3)
    for frequency in (2.5, 5, 10):
        if frequency < rows / 3.5:
            lumps += roughness / frequency**0.8 * np.abs(waves(rng, grids, frequency))
    return grids * np.exp(lumps)


def boxes(count: int) -> Floats:
    """Cubes from -1 to 1."""
    grids = spheres(count, 22)
    return grids / np.abs(grids).max(-1, keepdims=True)


def hulls(count: int) -> Floats:
    """Boats of length 2 along x, with a flat deck and a pointed bow."""
    grids = boxes(count)
    x, z = grids[..., 0], grids[..., 2]
    grids[..., 1] *= (1 - np.maximum(x, 0) ** 2.5 * 0.97) * (0.75 + 0.25 * z)
    return grids


def fish(count: int) -> Floats:
    """Bodies of length 2 along x, with a tail fin."""
    along = np.linspace(-1, 1, 10)[:, None]
    height = np.array([0.4, 0.2, 0.08, 0.2, 0.33, 0.4, 0.4, 0.33, 0.2, 0.01])[:, None]
    width = np.array([0.01, 0.01, 0.03, 0.07, 0.12, 0.15, 0.16, 0.14, 0.09, 0.01])[:, None]
    around = np.linspace(0, 2 * np.pi, 9)
    parts = np.broadcast_arrays(along, width * np.cos(around), height * np.sin(around))
    return np.repeat(np.stack(parts, -1)[None], count, 0)


def lines(start: Floats, end: Floats, points: int, sag: Floats | float = 0.0) -> Floats:
    """count x points x 3 paths whose middles are displaced by `sag`."""
    t = np.linspace(0, 1, points)[:, None]
    bow = np.broadcast_to(sag, start.shape)[:, None] * 4 * t * (1 - t)
    return start[:, None] * (1 - t) + end[:, None] * t + bow


def tubes(paths: Floats, radius: Floats | float, sides: int = 10, flatness: float = 1.0) -> Floats:
    """Closed tubes round count x points x 3 paths. `radius` broadcasts to count x points."""
    tangent = np.gradient(paths, axis=1)
    across = np.cross(tangent, np.cross(paths[:, -1:] - paths[:, :1], (0.31, 0.53, 0.79)))
    across /= np.linalg.norm(across, axis=-1, keepdims=True) + 1e-9
    other = np.cross(tangent, across)
    other /= np.linalg.norm(other, axis=-1, keepdims=True) + 1e-9
    around = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = across[:, :, None] * np.cos(around) + other[:, :, None] * np.sin(around) * flatness
    ring *= np.broadcast_to(radius, paths.shape[:2])[..., None, None]
    # Each end ring is repeated, so that the cap does not bend the normals of the side.
    rows = [0, 0, *range(paths.shape[1]), -1, -1]
    ring = ring[:, rows]
    ring[:, [0, -1]] *= 0.01
    return paths[:, rows, None] + ring


def placed(rng: Rng, grids: Floats, centres: Floats, sizes: Floats, tilt: float) -> Floats:
    """Scale each grid by its count x 3 size, turn it at random and move it to its centre."""
    angles = rng.normal(0, (9, tilt, tilt), (len(grids), 3))
    turns = Rotation.from_euler("zyx", angles).as_matrix().transpose(0, 2, 1)
    return _project(grids.astype(np.float32), sizes[:, :, None] * turns) + centres[:, None, None]


def cube() -> Floats:
    """The flat faces of a cube from -1 to 1: four sides, the bottom, then the top."""
    u, v = np.meshgrid((-1.0, 1.0), (-1.0, 1.0))
    faces = [np.dstack([np.full_like(u, side), u, v]) for side in (-1, 1)]
    return np.stack([np.roll(face, axis, -1) for axis in range(3) for face in faces])
