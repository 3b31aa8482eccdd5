"""Poses and points for a whole dive: one model for each part that hangs together."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.mapping.adjustment import MAX_ERROR, adjust, calibrate, drop_outliers, focal_std
from aquamds_ros.mapping.bridges import Bridge, held_flat
from aquamds_ros.mapping.colmap import CAMERA_ID, SparseMap, keep_only
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES, Correspondences
from aquamds_ros.mapping.loops import close_loops
from aquamds_ros.mapping.parallax import has_parallax
from aquamds_ros.mapping.progress import progress
from aquamds_ros.mapping.registration import Registration
from aquamds_ros.mapping.views import ViewStore

FEWEST_VIEWS = 3
MAX_FOCAL_STD = 0.1  # above this, the motion does not determine the lens
_ROUNDS = 3  # of matching by footprint and registering what that connects
_CANDIDATES = 12  # views with an overlapping footprint that each view may be matched with


class Assumptions(NamedTuple):
    focal_std: float  # of its log; 0 if it was given
    bridges: int  # views that were placed by taking flat ground to go on


class Mapper:
    """Video starts from the odometry's poses; photos start from a pair, as in COLMAP."""

    def __init__(self, matches: Correspondences, views: ViewStore, lens: pycolmap.Camera) -> None:
        self._matches, self._views, self._lens = matches, views, lens
        self._unplaced = {view.id for view in views}
        self._bar = progress(None, "placing", len(views))
        self._bridges: list[Bridge] = []  # of the model in hand
        self._is_calibrated = lens.has_prior_focal_length
        self._focal_std = 0.0 if lens.has_prior_focal_length else math.inf

    def models(self) -> Iterator[tuple[pycolmap.Reconstruction, Assumptions]]:
        segments = defaultdict(set)
        for view in self._views:
            segments[view.segment].add(view.id)
        tracked = [ids for segment, ids in segments.items() if segment is not None]
        with self._bar:
            for segment in sorted(tracked, key=len, reverse=True):
                while len(view_ids := sorted(segment & self._unplaced)) >= FEWEST_VIEWS:
                    if not (model := self._complete(self._grown(self._from_odometry(view_ids)))):
                        break
                    yield self._accept(model)
            while len(self._unplaced) >= FEWEST_VIEWS:
                start = self._grown(pycolmap.Reconstruction())
                if not (tried := set(start.reg_image_ids())):
                    break
                if model := self._complete(start):
                    yield self._accept(model)
                else:
                    self._unplaced -= tried

    def _accept(
        self, model: pycolmap.Reconstruction
    ) -> tuple[pycolmap.Reconstruction, Assumptions]:
        self._unplaced -= set(model.reg_image_ids())
        if self._focal_std <= MAX_FOCAL_STD:  # later models keep this lens
            self._lens.params = model.camera(CAMERA_ID).params.tolist()
            self._is_calibrated = True
        return model, Assumptions(self._focal_std, len(self._bridges))

    def _complete(self, model: pycolmap.Reconstruction) -> pycolmap.Reconstruction | None:
        """Close its loops and find its lens. None if it proves to be no map."""
        if not self._is_sound(model):
            return None
        self._bridges = []
        if not self._is_calibrated:
            # Before views are bridged, which leaves the covariance singular.
            free = pycolmap.Reconstruction(model)
            adjust(free, focal=True, distortion=True)
            self._focal_std = focal_std(free)
            model = free if self._focal_std <= MAX_FOCAL_STD else model
        for _ in range(_ROUNDS):
            placed = model.num_reg_images()
            self._match_overlapping(SparseMap(model))
            model = self._grown(model, over_flat_ground=True)
            graph = self._cache(set(model.reg_image_ids())).correspondence_graph
            model = close_loops(model, graph)
            if model.num_reg_images() == placed:
                break
        for _ in range(2 * bool(self._bridges)):  # the second time, from planes that agree better
            with held_flat(model, self._bridges):
                adjust(model, loss="SOFT_L1", iterations=15)
        with held_flat(model, self._bridges):
            if self._is_calibrated:
                adjust(model)
            else:
                calibrate(model, self._lens.focal_length, self._focal_std)
        drop_outliers(model)
        if not self._is_sound(model):
            return None
        model = _largest_rigid_part(model)
        return model if model.num_reg_images() >= FEWEST_VIEWS else None

    def _is_sound(self, model: pycolmap.Reconstruction) -> bool:
        if model.num_points3D() < 4 * FEWEST_MATCHES:
            return False
        return has_parallax(SparseMap(model), self._lens.has_prior_focal_length)

    def _cache(self, view_ids: set[int]) -> pycolmap.DatabaseCache:
        options = pycolmap.DatabaseCacheOptions(min_num_matches=FEWEST_MATCHES)
        options.image_names = {self._views[view_id].name for view_id in view_ids}
        options.load_all_images = True
        cache = pycolmap.DatabaseCache.create(self._matches.database, options)
        cache.camera(CAMERA_ID).params = self._lens.params.tolist()
        return cache

    def _from_odometry(self, view_ids: list[int]) -> pycolmap.Reconstruction:
        model = pycolmap.Reconstruction()
        model.load(self._cache(set(view_ids)))
        tracks = defaultdict(list)
        points: dict[int, Floats] = {}
        for view_id in view_ids:
            keypoints, ids, xyz, pose = self._views.read(
                view_id, "keypoints", "track_ids", "track_points", "world_from_camera"
            )
            camera_from_world = Pose.from_matrix(pose).inverse().matrix[:3]
            model.frame(view_id).rig_from_world = pycolmap.Rigid3d(camera_from_world)
            model.register_frame(view_id)
            for index, track in enumerate(ids.tolist(), len(keypoints)):
                tracks[track].append(pycolmap.TrackElement(view_id, index))
            points.update(zip(ids.tolist(), xyz, strict=True))
        for track, elements in tracks.items():
            if len(elements) > 1:
                model.add_point3D(points[track], pycolmap.Track(elements))
        unknown = not self._is_calibrated
        adjust(model, focal=unknown, distortion=unknown, loss="SOFT_L1")
        drop_outliers(model, 2 * MAX_ERROR)
        return model

    def _grown(
        self, model: pycolmap.Reconstruction, over_flat_ground: bool = False
    ) -> pycolmap.Reconstruction:
        def show() -> None:
            placed = len(self._views) - len(self._unplaced) + model.num_reg_images()
            self._bar.update(placed - self._bar.n)

        cache = self._cache(self._unplaced)
        registration = Registration(model, cache, not self._is_calibrated)
        registration.run(over_flat_ground, show)
        self._bridges += registration.bridges
        show()
        return model

    def _match_overlapping(self, sparse: SparseMap) -> None:
        """Appearance misses most side overlap on bare sand, but the poses so far predict it."""
        view_ids = [i for i, seen in sparse.seen.items() if len(seen.points)]
        centres = np.array([np.median(sparse.seen[i].points, 0) for i in view_ids])
        tree = KDTree(centres)
        for view_id, centre in zip(view_ids, centres, strict=True):
            width = np.median(sparse.depths(view_id)) * sparse.camera.width / sparse.camera.fx
            _, rows = tree.query(centre, _CANDIDATES, distance_upper_bound=width)
            self._matches.connect_some(view_id, [view_ids[r] for r in rows if r < len(view_ids)])


def _largest_rigid_part(model: pycolmap.Reconstruction) -> pycolmap.Reconstruction:
    """Views that hang on a few points could swing about them, and bend the map."""
    sparse = SparseMap(model)
    _, parts = connected_components(sparse.shared_points() >= FEWEST_MATCHES)
    largest = parts == np.bincount(parts).argmax()
    return keep_only(model, np.array(list(sparse.poses))[largest].tolist())
