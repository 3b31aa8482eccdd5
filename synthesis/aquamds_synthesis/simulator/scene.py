"""A whole seabed as one triangle mesh that rays can be cast at."""

from typing import NamedTuple

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from scipy import spatial

from aquamds_ros.core.arrays import Floats, Mask, unit
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_synthesis.simulator.materials import Material, draw_material
from aquamds_synthesis.simulator.props import PROPS
from aquamds_synthesis.simulator.sites import SITES
from aquamds_synthesis.simulator.terrain import Terrain

FARTHEST = 60.0  # metres; beyond it is open water
_CLEARANCE = 0.7  # metres kept free round a vehicle's path
_VARIANTS = 3  # materials for each batch of props


class Hits(NamedTuple):
    distance: Floats  # in lengths of the ray's direction; inf for a miss
    normals: Floats  # unit, facing the ray
    material: Floats


def _triangles(grids: Floats) -> Floats:
    index = np.arange(grids[..., 0].size, dtype=np.int32).reshape(grids.shape[:3])
    a, b, c, d = index[:, :-1, :-1], index[:, :-1, 1:], index[:, 1:, :-1], index[:, 1:, 1:]
    return np.stack([a, b, c, b, d, c], -1).reshape(-1, 3)


class Scene:
    """A terrain, with props drawn for it, and its daylight. Props keep clear of `path`."""

    def __init__(self, rng: Rng, terrain: Terrain, path: Floats | None = None) -> None:
        self.terrain = terrain
        self.sun = unit(np.array([*rng.normal(0, 0.35, 2), 1], np.float32))
        self.sunshine = sometimes(rng, 0.55, rng.uniform(0.1, 0.7))  # the rest is diffuse
        self.ambient = log_uniform(rng, 0.02, 0.15)  # what light is left in the deepest shade
        overgrown = 1 - sometimes(rng, 0.5, rng.uniform(0.3, 0.8))  # all but sand is this dark
        materials = [draw_material(rng, "sand"), draw_material(rng, "rock", overgrown)]
        batches = [(terrain.grid[None], terrain.rocky[None].astype(np.int32))]
        shares = SITES.get(terrain.kind, PROPS)
        for make in [make for make, share in shares.items() if rng.random() < share]:
            for grids, kind in make(rng, terrain):
                if path is not None:
                    gap = spatial.cKDTree(path).query(grids, distance_upper_bound=_CLEARANCE)[0]
                    grids = grids[np.isinf(gap).all((1, 2))]
                index = len(materials) + rng.integers(_VARIANTS, size=(len(grids), 1, 1))
                materials += [
                    draw_material(rng, kind, overgrown) if isinstance(kind, str) else kind
                    for _ in range(_VARIANTS)
                ]
                if kind == "rock" and rng.random() < 0.6:
                    index[:] = 1  # one geology throughout, so that colour does not outline shape
                batches.append((grids, np.broadcast_to(index, grids.shape[:3])))
        self.materials = Material(
            *(np.array(column, "f4") for column in zip(*materials, strict=True))
        )
        self._build([(grids.astype(np.float32), index) for grids, index in batches])

    def _build(self, batches: list[tuple[Floats, Floats]]) -> None:
        points, normals, faces, count = [], [], [], 0
        for grids, _ in batches:
            points.append(grids.reshape(-1, 3))
            normals.append(unit(np.cross(*np.gradient(grids, axis=(1, 2)))).reshape(-1, 3))
            faces.append(_triangles(grids) + count)
            count += len(points[-1])
        self._normals, self._faces = np.concatenate(normals), np.concatenate(faces)
        self._material = np.concatenate([index.ravel() for _, index in batches])
        self._embree = EmbreeScene()
        TriangleMesh(self._embree, np.concatenate(points), self._faces)

    def cast(self, origins: Floats, directions: Floats) -> Hits:
        found = self._embree.run(*_flat(origins, directions), output=1)
        shape = directions.shape[:-1]
        hit = (found["primID"] >= 0) & (found["tfar"] < FARTHEST)
        corners = np.take(self._faces, found["primID"] * hit, axis=0)
        u, v = found["u"] * hit, found["v"] * hit
        weights = np.column_stack([1 - u - v, u, v]).astype(np.float32)
        normals = unit(np.einsum("nk,nkc->nc", weights, np.take(self._normals, corners, axis=0)))
        normals = normals.reshape(*shape, 3)
        normals *= np.copysign(1, -np.einsum("...c,...c->...", normals, directions))[..., None]
        distance = np.where(hit, found["tfar"], np.inf).astype(np.float32)
        material = self._material[corners[np.arange(len(corners)), weights.argmax(1)]]
        return Hits(distance.reshape(shape), normals, material.reshape(shape))

    def blocked(self, origins: Floats, directions: Floats) -> Mask:
        found = self._embree.run(*_flat(origins, directions), query="OCCLUDED")
        return np.reshape(found >= 0, directions.shape[:-1])


def _flat(origins: Floats, directions: Floats) -> list[Floats]:
    return [
        np.ascontiguousarray(rays, np.float32).reshape(-1, 3)
        for rays in np.broadcast_arrays(origins, directions)
    ]
