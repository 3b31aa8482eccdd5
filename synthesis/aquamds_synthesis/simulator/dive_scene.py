"""A scene with what only a dive has: fish that swim, and a wall or net across the route."""

import copy

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng
from aquamds_synthesis.simulator.materials import Material, draw_material
from aquamds_synthesis.simulator.routes import BARRIER_X, Route
from aquamds_synthesis.simulator.scene import FARTHEST, Hits, Scene
from aquamds_synthesis.simulator.terrain import Terrain

_MESH, _TWINE = 0.15, 0.025  # metres; a fouled net
_FISH = 10
# Ellipsoids, in a fish of length 2 along x: the centre's x, and the three radii.
_BODY_AND_TAIL = ((0.15, (0.85, 0.16, 0.4)), (-0.85, (0.2, 0.03, 0.35)))


class DiveScene(Scene):
    """Set `seconds` before casting. Fish and barriers are analytic, and throw no shadow."""

    def __init__(self, rng: Rng, terrain: Terrain, route: Route, barrier: str, fish: bool) -> None:
        super().__init__(rng, terrain, route.path)
        self.seconds = 0.0
        self._barrier = barrier
        rng = copy.deepcopy(rng)  # so that a seed has the same water with or without these
        self._paint, self._twine, self._light, self._dark = (
            self._add_material(draw_material(rng, kind), pattern)
            for kind, pattern in (("white", 0.3), ("weed", 1), ("white", 0), ("paint", 0))
        )
        count = _FISH if fish else 0
        # Each circles a point below the route's first 15 s, so that the camera meets it.
        passed = [route.pose(seconds)[:3, 3] for seconds in rng.uniform(0, 15, count)]
        offsets = rng.uniform((-1, -1, -0.9), (1, 1, -0.45), (count, 3))
        self._centres = np.reshape(passed, (count, 3)) + offsets
        self._radii, self._phases = rng.uniform(0.5, 1.5, count), rng.uniform(0, 7, count)
        self._turn_rates = rng.choice([-1, 1], count) * rng.uniform(0.1, 0.4, count) / self._radii
        self._half_lengths = rng.uniform(0.08, 0.25, count)

    def _add_material(self, material: Material, pattern: float) -> int:
        """Patterns are fixed in the world, so whatever moves must have none."""
        material = material._replace(
            patch_colour=material.colour,
            contrast=material.contrast * pattern,
            bump=material.bump * pattern,
            silt=material.silt * 0,
        )
        columns = zip(self.materials, material, strict=True)
        self.materials = Material(*(np.concatenate([a, np.array([b], "f4")]) for a, b in columns))
        return len(self.materials.colour) - 1

    def cast(self, origins: Floats, directions: Floats) -> Hits:
        """From one origin."""
        hits = super().cast(origins, directions)
        flat = Hits(hits.distance.ravel(), hits.normals.reshape(-1, 3), hits.material.ravel())
        rays = directions.reshape(-1, 3)
        if self._barrier:
            self._cast_barrier(origins, rays, flat)
        lengths = np.linalg.norm(rays, axis=1)
        for fish in range(len(self._centres)):
            self._cast_fish(fish, origins, rays, lengths, flat)
        return Hits(*(new.reshape(old.shape) for new, old in zip(flat, hits, strict=True)))

    def _cast_barrier(self, origin: Floats, rays: Floats, hits: Hits) -> None:
        distance = (BARRIER_X - origin[0]) / np.maximum(rays[:, 0], 1e-6)
        nearer = distance < np.minimum(hits.distance, FARTHEST)
        if self._barrier == "net":
            nearer &= ((origin[1:] + rays[:, 1:] * distance[:, None]) % _MESH < _TWINE).any(1)
        hits.distance[nearer], hits.normals[nearer] = distance[nearer], (-1, 0, 0)
        hits.material[nearer] = self._twine if self._barrier == "net" else self._paint

    def _cast_fish(
        self, fish: int, origin: Floats, rays: Floats, lengths: Floats, hits: Hits
    ) -> None:
        angle = self._phases[fish] + self._turn_rates[fish] * self.seconds
        outward, up = np.array([np.cos(angle), np.sin(angle), 0]), np.array([0, 0, 1.0])
        ahead = np.cross(up, outward) * np.sign(self._turn_rates[fish])
        axes, size = np.column_stack([ahead, np.cross(up, ahead), up]), self._half_lengths[fish]
        towards = self._centres[fish] + self._radii[fish] * outward - origin
        tangent = np.sqrt(max(towards @ towards - (1.1 * size) ** 2, 0))
        near = np.flatnonzero(rays @ towards.astype(rays.dtype) > lengths * np.float32(tangent))
        for centre, radii in _BODY_AND_TAIL:
            start = (-towards @ axes / size - (centre, 0, 0)) / radii
            along = rays[near] @ axes / size / radii
            square, half = (along**2).sum(1), along @ start
            discriminant = half**2 - square * (start @ start - 1)
            distance = (-half - np.sqrt(np.abs(discriminant))) / square
            hit = (discriminant > 0) & (distance > 0) & (distance < hits.distance[near])
            points = start + along[hit] * distance[hit, None]
            normals = (points / radii) @ axes.T
            hits.distance[near[hit]] = distance[hit]
            hits.normals[near[hit]] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
            chequered = np.sin(8 * points[:, 0]) * points[:, 2] > 0
            hits.material[near[hit]] = np.where(chequered, self._light, self._dark)
