"""From one sparse model to a map's files."""

import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, size_of
from aquamds_ros.core.files import atomic
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.calibration import write_calibration
from aquamds_ros.io.images import write_image
from aquamds_ros.io.manifest import Manifest
from aquamds_ros.io.trajectory import tum_line
from aquamds_ros.mapping import metric_scale, planes, rasters
from aquamds_ros.mapping.adjustment import ASSUMED_FOCAL_STD
from aquamds_ros.mapping.colmap import SparseMap, read_model
from aquamds_ros.mapping.depth_maps import DepthMaps
from aquamds_ros.mapping.export import write_colmap
from aquamds_ros.mapping.features import is_repetitive
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.mapping.mesh import write_mesh
from aquamds_ros.mapping.metric_scale import MetricScale
from aquamds_ros.mapping.overlay import scene_mask
from aquamds_ros.mapping.references import KnownLength, LoggedAltitudes, Reference
from aquamds_ros.mapping.sensors import replay_sensors
from aquamds_ros.mapping.sparse import MAX_FOCAL_STD, Assumptions
from aquamds_ros.mapping.summary import MapReport, draw_sheet
from aquamds_ros.mapping.surface import Surface
from aquamds_ros.mapping.trajectory import path_length, place_frames
from aquamds_ros.mapping.views import ViewStore

_LEAST_COVERAGE = 0.15  # of a view; less is an animal, a gripper or a chance match in haze
_FEWEST_FRAMES = 8  # a shorter piece of a longer dive may be a passing animal or an arm
_NOT_METRIC = "NOT IN METRES: the unit is the camera's median distance from the scene"


class Products:
    """The work is done in the map's frame, with the median depth as its unit."""

    def __init__(
        self,
        footage: Footage,
        views: ViewStore,
        folder: Path,
        assumed: Assumptions,
        reference: Reference,
    ) -> None:
        self._footage, self._views, self._folder = footage, views, folder
        (self._focal_std, self._bridges), self._reference = assumed, reference
        self._sparse = sparse = SparseMap(read_model(folder))
        sparse.move(
            Pose(), 1 / float(np.median([np.median(sparse.depths(i)) for i in sparse.poses]))
        )
        frames, vertical = place_frames(sparse, views), None
        self._sensor_scale: MetricScale | str = "no --log or --length was given"
        if footage.is_bag:
            self._sensor_scale, vertical = replay_sensors(footage, sparse, frames)
        self._has_vertical = vertical is not None
        up = (
            planes.estimate_up(sparse)
            if vertical is None
            else planes.toward_cameras(sparse, vertical)
        )
        sparse.move(level := planes.map_from_model(sparse, up), 1)
        self._frames = [f._replace(world_from_camera=level @ f.world_from_camera) for f in frames]

    def write(self, manifest: Manifest, prefix: str, notes: list[str]) -> MapReport | None:
        """None if there is too little surface to call it a map."""

        def claim(name: str) -> Path:
            return manifest.claim(prefix + name)

        sparse, views, footage = self._sparse, self._views, self._footage
        if len(self._frames) < min(_FEWEST_FRAMES, len(views) / 2):
            return None
        known = self._reference if isinstance(self._reference, KnownLength) else None
        scene = scene_mask(views, list(sparse.poses))
        if footage.mask is not None:
            scene &= cv2.resize(footage.mask.astype(np.float32), size_of(scene)) > 0.99
        depths = DepthMaps(
            sparse, views, scene, self._folder, known.view_id(footage, views) if known else None
        )
        depths.measure()
        if depths.coverage() < _LEAST_COVERAGE:
            return None
        surface = Surface(depths, self._folder)
        surface.build()
        if not surface.keys:
            return None

        scale = self._scale(depths)
        metric = isinstance(scale, MetricScale)
        factor = 1.0 if isinstance(scale, str) else scale.factor
        unit, voxel = "unit: metre" if metric else _NOT_METRIC, surface.voxel * factor
        measures = write_mesh(claim("mesh.ply"), surface, voxel, unit)
        rasters.write_orthomosaic(claim("orthomosaic.tif"), surface, voxel, unit, metric)
        rasters.write_elevation(claim("elevation.tif"), surface, voxel, unit, metric)
        self._write_trajectory(claim("trajectory.tum"), factor, "" if metric else f"# {unit}\n")
        error = write_colmap(claim, sparse, factor, views, footage, unit)
        lens = self._write_camera(claim)
        report = MapReport(
            folder=prefix.rstrip("/") or ".",
            first=views[min(sparse.poses)].name,
            last=views[max(sparse.poses)].name,
            frames=len(self._frames),
            views=len(sparse.poses),
            in_metres=metric,
            scale_source=scale if isinstance(scale, str) else scale.source,
            scale_error=None if isinstance(scale, str) else scale.std,
            path_length=path_length(self._frames) * factor,
            area=measures.area,
            surface_area=measures.surface_area,
            rugosity=measures.rugosity,
            resolution=voxel,
            confirmed_share=measures.confirmed,
            vertical="from the sensors" if self._has_vertical else "estimated from the footage",
            lens=lens,
            bridges=self._bridges,
            repetitive=self._is_repetitive(),
            reprojection_error=error,
        )
        path = np.array([frame.world_from_camera.translation for frame in self._frames])
        write_image(claim("summary.jpg"), draw_sheet(surface, path, factor, report, notes))
        return report

    def _is_repetitive(self) -> bool:
        some = list(self._sparse.poses)[:: len(self._sparse.poses) // 10 + 1]
        found = sum(is_repetitive(*self._views.read(view_id, "descriptors")) for view_id in some)
        return found > len(some) / 3

    def _scale(self, depths: DepthMaps) -> MetricScale | str:
        reference, footage = self._reference, self._footage
        if isinstance(reference, KnownLength):
            view_id = reference.view_id(footage, self._views)
            if view_id is None or view_id not in self._sparse.poses:
                return "the frame with the known length is not in this map"
            pixels = np.reshape(reference.ends, (2, 2))
            rays = self._sparse.camera.resized(footage.camera.size).unproject(pixels)
            return metric_scale.from_length(
                depths, view_id, rays, reference.metres, math.dist(*pixels)
            )
        scale = self._sensor_scale
        if reference:
            poses = [frame.world_from_camera for frame in self._frames]
            altitudes, _ = reference.of(self._frames, self._views)
            scale = metric_scale.from_altitudes(self._sparse, poses, altitudes)
        if isinstance(scale, str) or scale.travelled:
            return scale
        # An altitude fixes distances from the camera. The focal length turns them into widths.
        return scale._replace(std=math.hypot(scale.std, min(self._focal_std, ASSUMED_FOCAL_STD)))

    def _write_trajectory(self, path: Path, factor: float, header: str) -> None:
        times = self._times()
        lines = (
            tum_line(times[index], self._frames[index].world_from_camera.scaled(factor))
            for index in np.argsort(times, kind="stable")
        )
        with atomic(path) as partial:
            partial.write_text(header + "".join(lines))

    def _times(self) -> Floats:
        """The log's for photos, or else the input's own, or else each photo's number from 0."""
        numbers = np.array([frame.view_id - 1.0 for frame in self._frames])
        if isinstance(self._reference, LoggedAltitudes):
            _, logged = self._reference.of(self._frames, self._views)
            if (known := np.isfinite(logged)).any():
                return np.where(known, logged, np.interp(numbers, numbers[known], logged[known]))
        own = np.array([frame.time for frame in self._frames])
        return own if np.isfinite(own).all() else numbers

    def _write_camera(self, claim: Callable[[str], Path]) -> str:
        """Returns how the lens is known."""
        camera = self._footage.camera
        if self._footage.calibrated:
            write_calibration(claim("camera.yaml"), camera)
            return "the given calibration"
        camera = self._sparse.camera.resized(camera.size)
        lens = f"found from the footage, focal length {camera.fx:.0f} px to {self._focal_std:.1%}"
        if self._focal_std > MAX_FOCAL_STD:
            lens = (
                f"this motion CANNOT DETERMINE the focal length, so {camera.fx:.0f} px is a guess, "
                "and relief may be stretched or bowed; tilt the camera during a dive, or give "
                "--calibration"
            )
        write_calibration(path := claim("camera.yaml"), camera)
        path.write_text(f"# {lens}\n{path.read_text()}")
        return lens
