"""One tile of the surface: the depth maps fused in a truncated signed distance field (TSDF)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from aquamds_ros.core.arrays import Floats
from aquamds_ros.mapping.depth_maps import TOLERANCE, DepthMaps
from aquamds_ros.mapping.rectified import as_rows, project, sample

TILE = 128  # voxels a side; a tile is as tall as its surface
_BAND = 2  # voxels around each measured point that are evaluated
_TALLEST = 1024  # voxels
_SMALLEST_PIECE = 150  # vertices; a smaller one that floats free is snow, or a mismatch


class Patch(NamedTuple):
    vertices: Floats  # in voxels, from the tile's corner and from z = 0
    normals: Floats
    faces: Floats
    confirmed: Floats  # for each vertex: whether two views agree on it


def fuse_tile(
    depths: DepthMaps, view_ids: Sequence[int], corner: Floats, voxel: float
) -> Patch | None:
    """`corner` is (x, y, 0) in voxels. Neighbouring tiles share their outermost voxels."""
    hits = []
    for view_id in view_ids:
        points = depths.points(view_id)
        low, high = (corner - _BAND - 0.5) * voxel, (corner + TILE + _BAND + 0.5) * voxel
        inside = cv2.inRange(points[:, None], (*low[:2], -1e9), (*high[:2], 1e9))
        hits.append(points[inside[:, 0] > 0])
    cells = np.rint(np.vstack(hits) / voxel - corner).astype(np.int32)
    cells[:, :2] = cells[:, :2].clip(-_BAND, TILE + _BAND)
    if len(cells) < _SMALLEST_PIECE // 10:
        return None
    cells = cells[np.abs(cells[:, 2] - int(np.median(cells[:, 2]))) < _TALLEST // 2]
    floor = cells[:, 2].min() - _BAND
    near = _dilated(cells - (-_BAND, -_BAND, floor))
    active = np.flatnonzero(near)
    centres = (
        np.column_stack(np.unravel_index(active, near.shape)) + corner + (0, 0, floor)
    ) * voxel
    if not len(centres):
        return None
    distances, support = _integrate(depths, view_ids, as_rows(centres), voxel)
    field, confirmed = np.full(near.shape, np.nan, np.float32), np.zeros(near.shape, bool)
    field.flat[active], confirmed.flat[active] = distances[: len(active)], support[: len(active)]
    patch = _extract(field, confirmed)
    return patch and patch._replace(vertices=patch.vertices + np.array([0, 0, floor], np.float32))


def _dilated(cells: Floats) -> Floats:
    side = TILE + 1 + 2 * _BAND
    near = np.zeros((side, side, cells[:, 2].max() + _BAND + 1), np.uint8)
    near[tuple(cells.T)] = 1
    line = np.ones(2 * _BAND + 1, np.uint8)
    near = cv2.dilate(near.reshape(side, -1), line[:, None])  # along x
    near = cv2.dilate(near.reshape(side * side, -1), np.outer(line, line))  # along y and z
    return near.reshape(side, side, -1)[_BAND:-_BAND, _BAND:-_BAND]


def _integrate(
    depths: DepthMaps, view_ids: Sequence[int], centres: Floats, voxel: float
) -> tuple[Floats, Floats]:
    """The weighted mean distance in front of the surface, or NaN; and whether it is confirmed."""
    total, weights = np.zeros((2, *centres.shape[:2]), np.float32)
    support = np.zeros(centres.shape[:2], bool)
    for view_id in view_ids:
        depth, weight, confirmed = depths.checked(view_id)
        pixels, z = project(depths.camera, depths.sparse.poses[view_id], centres)
        maps = cv2.merge(
            [depth, weight, (weight > 0).astype(np.float32), confirmed.astype(np.float32)]
        )
        surface, weight, valid, sure = cv2.split(sample(maps, pixels, cv2.BORDER_CONSTANT))
        distance = (surface - z) / np.maximum(TOLERANCE * z, 3 * voxel)
        # What lies behind the surface is known less and less.
        weight *= (valid > 0.99) * (2 + distance).clip(0, 1)
        total += weight * distance.clip(-1, 1)
        weights += weight
        support |= (sure > 0.5) & (np.abs(distance) < 1)
    with np.errstate(invalid="ignore"):
        return (total / weights).ravel(), support.ravel()


def _extract(field: Floats, confirmed: Floats) -> Patch | None:
    known = np.isfinite(field)
    # scikit-image looks a cube up in the mask by its far corner.
    whole = known.copy()
    for shift in product((0, 1), repeat=3):
        whole[1:, 1:, 1:] &= known[
            tuple(slice(s, s + n - 1) for s, n in zip(shift, field.shape, strict=True))
        ]
    try:
        vertices, faces, _, _ = marching_cubes(np.nan_to_num(field), 0, mask=whole)
    except (ValueError, RuntimeError):  # it has no surface
        return None
    edges = coo_matrix(
        (np.ones(2 * len(faces), bool), (np.tile(faces[:, 0], 2), faces[:, 1:].T.ravel())),
        (len(vertices),) * 2,
    )
    _, pieces = connected_components(edges, directed=False)
    sizes = np.bincount(pieces)
    # A piece at the tile's side may go on in the next tile.
    sizes[np.unique(pieces[(vertices[:, :2] % TILE == 0).any(1)])] *= 10
    kept = sizes[pieces] >= _SMALLEST_PIECE
    if not kept.any():
        return None
    vertices, faces = vertices[kept], (kept.cumsum() - 1)[faces[kept[faces[:, 0]]]]
    normals = np.zeros_like(vertices)
    for axis, part in enumerate(face_vectors(vertices, faces).T):
        normals[:, axis] = np.bincount(faces.ravel(), np.repeat(part, 3), len(vertices))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    sure = confirmed[tuple(np.rint(vertices).astype(int).T)]
    return Patch(vertices, normals, faces.astype(np.int32), sure)


def face_vectors(vertices: Floats, faces: Floats) -> Floats:
    """Each triangle's normal times its area."""
    first, second, third = vertices[faces.T]
    return np.cross(second - first, third - first) / 2
