"""COLMAP's database, filled from the odometry's tracks and from SIFT matches."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

import numpy as np
import pycolmap

from aquamds_ros.core.arrays import Floats
from aquamds_ros.mapping.colmap import CAMERA_ID, HALF_PIXEL
from aquamds_ros.mapping.features import Features, match
from aquamds_ros.mapping.progress import progress
from aquamds_ros.mapping.retrieval import similar_views
from aquamds_ros.mapping.views import ViewStore

FEWEST_MATCHES = 15
_FOLLOWING = 3  # views that each is matched with in any case
_RETRIEVED, _RETRIEVED_IN_VIDEO = 6, 2  # and at most this many that look like it,
_MISSES = 2  # until this many have failed
_VOTERS = 300  # of a video frame's features
_STILL = 1.0  # pixels; a match that moves less is burnt in, or on the vehicle


class Correspondences:
    """A view's keypoints are its SIFT features, followed by its tracks."""

    def __init__(self, database: pycolmap.Database, views: ViewStore, lens: pycolmap.Camera):
        self.database, self._views, self._lens = database, views, lens
        self._features = lru_cache(maxsize=64)(
            lambda i: Features(*views.read(i, "keypoints", "descriptors"))
        )
        self._track_ids = lru_cache(maxsize=256)(lambda i: views.read(i, "track_ids")[0])
        self._options = pycolmap.TwoViewGeometryOptions(detect_watermark=False)
        self._options.ransac.mergedict(
            {"max_error": 2.0, "min_num_trials": 20, "max_num_trials": 500, "random_seed": 0}
        )
        with pycolmap.DatabaseTransaction(database):
            if not database.num_images():
                self._add_views()

    def find(self) -> None:
        """Match each view with the next few, and with those that look like it. Resumes."""
        view_ids = [view.id for view in self._views]
        for view_id in progress(view_ids, "matching"):
            for other in view_ids[view_id : view_id + _FOLLOWING]:
                self.connect(view_id, other)
        similar = similar_views(view_ids, self._strongest)
        for view_id, others in progress(similar, "finding loops", len(view_ids)):
            self.connect_some(view_id, others)

    def connect_some(self, view_id: int, others: Iterable[int]) -> None:
        """Video has many views of each place, so it needs fewer links from each."""
        misses, is_tracked = 0, self._views[view_id].segment is not None
        fresh = (other for other in others if not self._is_near(view_id, other))
        for other in islice(fresh, _RETRIEVED_IN_VIDEO if is_tracked else _RETRIEVED):
            misses += not self.connect(view_id, other)
            if misses == _MISSES:
                return

    def connect(self, first: int, second: int) -> bool:
        first, second = sorted((first, second))
        if not self.database.exists_two_view_geometry(first, second):
            self.database.write_two_view_geometry(first, second, self._verify(first, second))
        return len(self.database.read_two_view_geometry(first, second).inlier_matches) > 0

    def _is_near(self, first: int, second: int) -> bool:
        """Near enough in the sequence that a match would add nothing."""
        return abs(first - second) <= _FOLLOWING or len(self._tracked(first, second)) > 0

    def _tracked(self, first: int, second: int) -> Floats:
        segment = self._views[first].segment
        if segment is None or segment != self._views[second].segment:
            return np.empty((0, 2), int)
        ids = self._track_ids(first), self._track_ids(second)
        return np.column_stack(np.intersect1d(*ids, assume_unique=True, return_indices=True)[1:])

    def _verify(self, first: int, second: int) -> pycolmap.TwoViewGeometry:
        one, other = self._features(first), self._features(second)
        pairs = match(one, other)
        moved = np.linalg.norm(one.pixels[pairs[:, 0]] - other.pixels[pairs[:, 1]], axis=1)
        tracked = np.add(self._tracked(first, second), (len(one.pixels), len(other.pixels)))
        pairs = np.vstack([pairs[moved > _STILL], tracked])
        if len(pairs) < FEWEST_MATCHES:
            return pycolmap.TwoViewGeometry()
        pixels = [self.database.read_keypoints(i)[:, :2].astype(float) for i in (first, second)]
        return pycolmap.estimate_two_view_geometry(
            self._lens, pixels[0], self._lens, pixels[1], pairs.astype(np.uint32), self._options
        )

    def _strongest(self, view_id: int) -> Floats:
        descriptors = self._features(view_id).descriptors.astype(np.float32)
        return descriptors if self._views[view_id].segment is None else descriptors[:_VOTERS]

    def _add_views(self) -> None:
        self.database.write_camera(self._lens, use_camera_id=True)
        rig = pycolmap.Rig(rig_id=CAMERA_ID)
        rig.add_ref_sensor(self._lens.sensor_id)
        self.database.write_rig(rig, use_rig_id=True)
        for view in self._views:
            image = pycolmap.Image(name=view.name, camera_id=CAMERA_ID, image_id=view.id)
            frame = pycolmap.Frame(frame_id=view.id, rig_id=CAMERA_ID)
            frame.add_data_id(image.data_id)
            self.database.write_image(image, use_image_id=True)
            self.database.write_frame(frame, use_frame_id=True)
            pixels = np.vstack(self._views.read(view.id, "keypoints", "track_pixels"))
            self.database.write_keypoints(view.id, (pixels + HALF_PIXEL).astype(np.float32))
