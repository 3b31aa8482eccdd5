"""The surface in tiles on disk, so that a long dive needs no more memory than a short one."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.mapping.colours import Painter
from aquamds_ros.mapping.depth_maps import DepthMaps
from aquamds_ros.mapping.progress import in_parallel
from aquamds_ros.mapping.views import load_arrays, save_arrays
from aquamds_ros.mapping.volume import TILE, fuse_tile

Key = tuple[int, int]  # a tile's x and y, in tiles
_MARGIN = 8  # voxels of the next tiles that the mosaic's holes are closed with


class Surface:
    """Arrays over a tile are indexed by y, then x. A voxel is what a depth map's pixel covers."""

    def __init__(self, depths: DepthMaps, folder: Path) -> None:
        self._depths, self._folder = depths, folder
        self._painter = Painter(depths)
        self.zoom = self._painter.zoom
        self.voxel = 1 / depths.camera.fx  # the model's unit is its median depth
        self._views: dict[Key, list[int]] = defaultdict(list)
        for view_id in depths.view_ids:
            tiles = np.floor(depths.points(view_id)[::3, :2] / (self.voxel * TILE)).astype(np.int32)
            keys = np.unique(np.ascontiguousarray(tiles).view(np.int64))
            for x, y in keys.view(np.int32).reshape(-1, 2).tolist():
                self._views[x, y].append(view_id)
        self.keys: list[Key] = []
        self._heights = lru_cache(maxsize=64)(self._read_heights)

    def build(self) -> None:
        """Resumes."""
        keys = sorted(self._views)
        in_parallel(self._mesh, [k for k in keys if not self._path(k, "mesh").exists()], "meshing")
        self.keys = [key for key in keys if np.isfinite(self._heights(key)).any()]
        missing = [key for key in self.keys if not self._path(key, "mosaic").exists()]
        in_parallel(self._mosaic, missing, "painting")

    def mesh(self, key: Key) -> list[Floats]:
        """Vertices in voxels from the tile's corner, faces, colours, and which are confirmed."""
        return load_arrays(self._path(key, "mesh"), "vertices", "faces", "colours", "confirmed")

    def heights(self, key: Key) -> Floats:
        """The top of the surface in voxels, or NaN."""
        return self._heights(key)

    def mosaic(self, key: Key) -> Floats:
        """RGBA."""
        return load_arrays(self._path(key, "mosaic"), "rgba")[0]

    def _path(self, key: Key, name: str) -> Path:
        return self._folder / f"{key[0]}_{key[1]}.{name}.npz"

    def _read_heights(self, key: Key) -> Floats:
        if key not in self._views:
            return np.full((TILE, TILE), np.nan, np.float32)
        return load_arrays(self._path(key, "mesh"), "heights")[0]

    def _mesh(self, key: Key) -> None:
        corner, heights = np.array([*key, 0]) * TILE, np.full((TILE + 1,) * 2, np.nan, np.float32)
        patch = fuse_tile(self._depths, self._views[key], corner, self.voxel)
        if patch is None:
            save_arrays(self._path(key, "mesh"), heights=heights[:-1, :-1])
            return
        points = (patch.vertices + corner) * self.voxel
        # Marching cubes puts a vertex wherever a column of voxels crosses the surface.
        tops = patch.vertices[(patch.vertices[:, :2] % 1 == 0).all(1) & (patch.normals[:, 2] > 0)]
        np.fmax.at(heights, (tops[:, 1].astype(int), tops[:, 0].astype(int)), tops[:, 2])
        save_arrays(
            self._path(key, "mesh"),
            vertices=patch.vertices,
            faces=patch.faces,
            colours=self._painter.paint_vertices(self._views[key], points, patch.normals),
            confirmed=patch.confirmed,
            heights=heights[:-1, :-1],
        )

    def _mosaic(self, key: Key) -> None:
        x, y = key
        around = np.block([[self._heights((x + i, y + j)) for i in (-1, 0, 1)] for j in (-1, 0, 1)])
        window = slice(TILE - _MARGIN, 2 * TILE + _MARGIN)
        heights, covered = _closed(around[window, window])
        rim = slice(_MARGIN - 1, 1 - _MARGIN)  # one voxel more, to interpolate across the sides
        steps = np.arange(-1, TILE + 1)
        grid = np.meshgrid(steps + x * TILE, steps + y * TILE)
        points = (np.dstack([*grid, heights[rim, rim]]) * self.voxel).astype(np.float32)
        rgb = self._painter.paint_grid(self._views[key], points)
        alpha = cv2.resize(255 * covered[rim, rim], rgb.shape[:2]) > 127
        rgba = np.dstack([rgb, np.full_like(rgb[..., 0], 255)]) * alpha[..., None]
        inner = slice(self.zoom, -self.zoom)
        save_arrays(self._path(key, "mosaic"), rgba=rgba[inner, inner])


def _closed(heights: Floats) -> tuple[Floats, Floats]:
    """Heights everywhere, and where the mosaic shows them: also in small holes."""
    known = np.isfinite(heights).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_MARGIN - 1, _MARGIN - 1))
    sums = cv2.GaussianBlur(np.dstack([np.nan_to_num(heights), np.float32(known)]), (15, 15), 2)
    filled = np.where(known, heights, sums[..., 0] / (sums[..., 1] + 1e-20))
    return filled, cv2.morphologyEx(known, cv2.MORPH_CLOSE, disc)
