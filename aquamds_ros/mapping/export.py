"""The sparse model as other photogrammetry tools take it."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pycolmap

from aquamds_ros.core.arrays import size_of
from aquamds_ros.core.pixels import rescale_pixels
from aquamds_ros.mapping.colmap import CAMERA_ID, HALF_PIXEL, SparseMap, to_colmap
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.mapping.views import ViewStore

_FILES = ("cameras", "images", "points3D", "rigs", "frames")


def write_colmap(
    claim: Callable[[str], Path],
    sparse: SparseMap,
    factor: float,
    views: ViewStore,
    footage: Footage,
    unit: str,
) -> float:
    """At the input's size. Photos keep their names; a recording's views go to `images`.

    Returns the mean reprojection error in pixels.
    """
    lens = to_colmap(sparse.camera.resized(footage.camera.size), footage.calibrated)
    exported = pycolmap.Reconstruction()
    exported.add_camera_with_trivial_rig(lens)
    tracks = [pycolmap.Track() for _ in sparse.points]
    colours = np.zeros((len(tracks), 3), np.uint8)
    for view_id, seen in sparse.seen.items():
        name = views[view_id].name
        if photo := footage.photos.get(name):
            name = photo.relative_to(footage.path).as_posix()
        else:
            name = f"{name}.jpg"
            shutil.copyfile(views.path(view_id, ".jpg"), claim(f"colmap/images/{name}"))
        pixels = rescale_pixels(seen.pixels, sparse.camera.size, footage.camera.size) + HALF_PIXEL
        image = pycolmap.Image(name, pixels.astype(float), CAMERA_ID, view_id)
        pose = sparse.poses[view_id].scaled(factor).inverse()
        exported.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose.matrix[:3]))
        for index, row in enumerate(seen.ids.tolist()):
            tracks[row].add_element(view_id, index)
        rgb = views.enhanced(view_id)
        places = rescale_pixels(seen.pixels, sparse.camera.size, size_of(rgb))
        column, line = places.clip(0, np.subtract(size_of(rgb), 1)).astype(int).T
        colours[seen.ids] = rgb[line, column]
    for point, track, colour in zip(sparse.points * factor, tracks, colours, strict=True):
        exported.add_point3D(point, track, colour)
    exported.update_point_3d_errors()
    paths = [claim(f"colmap/{name}.bin") for name in _FILES]
    exported.write_binary(paths[0].parent)
    claim("colmap/unit.txt").write_text(f"{unit}\n")
    return exported.compute_mean_reprojection_error()
