"""The tiles as one PLY file, and what it measures."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.files import atomic
from aquamds_ros.mapping.surface import Surface
from aquamds_ros.mapping.volume import TILE, face_vectors

_VERTEX = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3)])
_FACE = np.dtype([("count", "u1"), ("vertices", "<i4", 3)])
_HEADER = """ply
format binary_little_endian 1.0
comment {comment}
element vertex {vertices}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face {faces}
property list uchar int vertex_indices
end_header
"""


class Measures(NamedTuple):
    vertices: int
    surface_area: float
    area: float  # as seen from above
    rugosity: float  # surface area over its projection on the best-fit plane
    confirmed: float  # share of the surface that two views agree on


def write_mesh(path: Path, surface: Surface, voxel: float, comment: str) -> Measures:
    """`voxel` is its size in the output's unit. Tiles are welded where they meet."""
    welded: dict[tuple[int, ...], int] = {}
    count = faces_count = cells = confirmed = 0
    area, vector_area = 0.0, np.zeros(3)
    with (
        tempfile.TemporaryFile(dir=path.parent) as vertex_file,
        tempfile.TemporaryFile(dir=path.parent) as face_file,
    ):
        for key in surface.keys:
            vertices, faces, colours, sure = surface.mesh(key)
            vectors = face_vectors(vertices, faces).astype(np.float64)
            area += float(np.linalg.norm(vectors, axis=1).sum())
            vector_area += vectors.sum(0)
            cells += int(np.isfinite(surface.heights(key)).sum())
            placed = vertices + np.array([*key, 0]) * TILE
            shared = np.flatnonzero((vertices[:, :2] % TILE == 0).any(1))
            # Each vertex lies on an edge of the grid, and the sum of that edge's ends names it.
            names = (np.floor(placed[shared]) + np.ceil(placed[shared])).astype(int).tolist()
            numbers = np.full(len(vertices), -1)
            numbers[shared] = [welded.get(tuple(name), -1) for name in names]
            new = numbers < 0
            numbers[new] = count + np.arange(new.sum())
            welded = {name: n for name, n in welded.items() if name[0] >= 2 * TILE * key[0]}
            welded.update(zip(map(tuple, names), numbers[shared].tolist(), strict=True))
            records = np.empty(new.sum(), _VERTEX)
            records["xyz"], records["rgb"] = placed[new] * voxel, colours[new]
            vertex_file.write(records.tobytes())
            triangles = np.empty(len(faces), _FACE)
            triangles["count"], triangles["vertices"] = 3, numbers[faces]
            face_file.write(triangles.tobytes())
            count, faces_count = count + len(records), faces_count + len(faces)
            confirmed += int(sure[new].sum())
        with atomic(path) as partial, partial.open("wb") as file:
            file.write(_HEADER.format(comment=comment, vertices=count, faces=faces_count).encode())
            for part in (vertex_file, face_file):
                part.seek(0)
                shutil.copyfileobj(part, file)
    rugosity = area / float(np.linalg.norm(vector_area))
    return Measures(count, area * voxel**2, cells * voxel**2, rugosity, confirmed / count)
