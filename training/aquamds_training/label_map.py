"""Labels survey photos with the depth of their own map, from `aquamds map`.

A teacher that was trained in air tilts every view as if it were a floor ahead. Motion does not.
"""

import argparse
from pathlib import Path

import numpy as np
import trimesh

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Floats, size_of
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.images import write_image
from aquamds_ros.io.sources import Frame, Selection
from aquamds_ros.mapping.colmap import camera_of, pose_of, read_model
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.settings import Settings
from aquamds_synthesis import rgbd
from aquamds_synthesis.dataset import write_json
from aquamds_training import labels
from aquamds_training.data.samples import shrunk

_LEAST_COVERED = 0.5  # of a photo


def mesh_depth(mesh: trimesh.Trimesh, camera: Camera, world_from_camera: Pose) -> Floats:
    """NaN where the mesh has a hole."""
    rays = camera.rays(labels.SIZE).reshape(-1, 2)
    looks = np.column_stack([rays, np.ones(len(rays))]) @ world_from_camera.rotation.T
    origins = np.broadcast_to(world_from_camera.translation, looks.shape)
    points, rows, _ = mesh.ray.intersects_location(origins, looks, multiple_hits=False)
    depth = np.full(len(rays), np.nan, np.float32)
    depth[rows] = world_from_camera.inverse().transform(points)[:, 2]
    return depth.reshape(labels.SIZE[::-1])


def label_map(photos: Path, site: Path, output: Path) -> None:
    model = read_model(site / "colmap")
    mesh, camera = trimesh.load_mesh(site / "mesh.ply", process=False), camera_of(model)
    footage = Footage(photos, {}, Selection(), Settings())  # it turns photos as the map did
    for frame in footage.events(Selection()):
        if not isinstance(frame, Frame) or frame.path is None:
            continue
        name = frame.path.relative_to(photos).as_posix()
        if (view := model.find_image_with_name(name)) is None:
            continue
        depth = mesh_depth(mesh, camera, pose_of(view))
        if np.isfinite(depth).mean() < _LEAST_COVERED:
            continue
        rgb, target = shrunk(frame.rgb), output / name
        write_image(target, rgb)
        write_json(rgbd.beside(target, "json"), rgbd.intrinsics(camera.resized(size_of(rgb))))
        write_image(rgbd.beside(target, "water.png"), np.zeros(depth.shape, np.uint8))
        labels.write_label(target, labels.MEASURED, depth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("map", type=Path, help="what `aquamds map` made of them")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    label_map(args.photos, args.map, args.output)


if __name__ == "__main__":
    main()
