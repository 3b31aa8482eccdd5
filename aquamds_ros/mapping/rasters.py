"""The tiles as GeoTIFF, in the map's own frame: x to the right, y up the page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.files import atomic
from aquamds_ros.mapping.surface import Key, Surface
from aquamds_ros.mapping.volume import TILE

_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS, _GEO_TEXT, _NO_DATA = 33550, 33922, 34735, 34737, 42113
_RASTER_TYPE, _CITATION, _LINEAR_UNIT = 1025, 1026, 3076
_PIXEL_IS_AREA, _METRE, _USER_DEFINED = 1, 9001, 32767
_CLASSIC_BYTES = 2**32 - 2**25


def write_orthomosaic(path: Path, surface: Surface, voxel: float, unit: str, metric: bool) -> None:
    blank = np.zeros((TILE * surface.zoom, TILE * surface.zoom, 4), np.uint8)
    options = {"photometric": "rgb", "extrasamples": ["unassalpha"], "predictor": True}
    _write(path, surface.keys, surface.mosaic, blank, voxel, unit, metric, [], options)


def write_elevation(path: Path, surface: Surface, voxel: float, unit: str, metric: bool) -> None:
    def tile(key: Key) -> Floats:
        return surface.heights(key) * np.float32(voxel)

    blank = np.full((TILE, TILE), np.nan, np.float32)
    _write(path, surface.keys, tile, blank, voxel, unit, metric, [(_NO_DATA, "s", 0, "nan")], {})


def _write(
    path: Path,
    keys: list[Key],
    tile: Callable[[Key], Floats],
    blank: Floats,
    voxel: float,
    unit: str,
    metric: bool,
    tags: list[Any],
    options: dict[str, Any],
) -> None:
    (left, bottom), (right, top) = np.min(keys, 0).tolist(), np.max(keys, 0).tolist()
    side, present = len(blank), set(keys)
    shape = (side * (top - bottom + 1), side * (right - left + 1), *blank.shape[2:])
    tiles = (
        tile((x, y))[::-1] if (x, y) in present else blank
        for y in range(top, bottom - 1, -1)
        for x in range(left, right + 1)
    )
    pixel = voxel * TILE / side
    corner = (left * TILE - 0.5) * voxel, ((top + 1) * TILE - 0.5) * voxel
    geo_keys = [
        *(1, 1, 0, 3),
        *(_RASTER_TYPE, 0, 1, _PIXEL_IS_AREA),
        *(_CITATION, _GEO_TEXT, len(unit) + 1, 0),
        *(_LINEAR_UNIT, 0, 1, _METRE if metric else _USER_DEFINED),
    ]
    tags = [
        (_PIXEL_SCALE, "d", 3, (pixel, pixel, 0.0)),
        (_TIE_POINT, "d", 6, (0.0, 0.0, 0.0, *corner, 0.0)),
        (_GEO_KEYS, "H", len(geo_keys), geo_keys),
        (_GEO_TEXT, "s", 0, f"{unit}|"),
        *tags,
    ]
    with atomic(path) as partial:
        tifffile.imwrite(
            partial,
            tiles,
            shape=shape,
            dtype=blank.dtype,
            bigtiff=len(keys) * blank.nbytes > _CLASSIC_BYTES,
            tile=(side, side),
            compression="zlib",
            compressionargs={"level": 1},
            description=unit,
            metadata=None,
            extratags=tags,
            maxworkers=1,
            **options,
        )
