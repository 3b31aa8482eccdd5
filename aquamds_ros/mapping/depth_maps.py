"""Each view's depth: measured by the runtime's fusion, then checked against its neighbours'."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from aquamds_ros.core.arrays import Floats, Mask, size_of
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.depth import stereo
from aquamds_ros.depth.completion import complete, from_points
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.progress import in_parallel
from aquamds_ros.mapping.rectified import Rectifier, project, sample, unproject
from aquamds_ros.mapping.views import ViewStore, load_arrays, save_arrays

PIXELS = 256  # across a depth map
CACHED = 64  # views
TOLERANCE = 0.02  # of the depth: two views that differ by less show the same surface
_MATCHED, _CHECKED = 3, 5  # neighbours that a view's depth is measured against, and checked with
_SPACING = 0.16  # of the depth, between views that get a depth map; or twice that in radians
_FEWEST_MAPS = 16  # a short dive can afford them closer
_BEST_BASELINE = 0.12  # of the depth
_FARTHEST = 2.5  # times the view's median depth
_MAX_STD = 0.15  # of log depth
_UNCONFIRMED = 0.05  # the weight of depth that no other view could check
_BEYOND_POINTS = 1.2  # and how much farther it may be than the view's sparse points
_GRAZING = 0.15  # cosine of the angle to the normal; steeper is an occluding edge
_FEATHER = (
    0.1  # of the image's width, over which a view fades in, so that its border leaves no step
)
_POINT_STD = 0.005


class CheckedDepth(NamedTuple):
    """In the rectified camera."""

    depth: Floats
    weight: Floats  # 0 where the depth is not to be used
    confirmed: Mask  # another view sees the same surface


class DepthMaps:
    def __init__(
        self, sparse: SparseMap, views: ViewStore, scene: Mask, folder: Path, wanted: int | None
    ) -> None:
        """`scene` is false on overlays, and on the vehicle. The `wanted` view gets a depth map."""
        self.sparse, self.views, self._folder = sparse, views, folder
        self.rectify = Rectifier(sparse.camera, PIXELS)
        self.camera = self.rectify.camera
        self.scene = self.rectify(scene.astype(np.float32), outside=0) > 0.99
        inside = cv2.distanceTransform(np.pad(self.scene, 1).astype(np.uint8), cv2.DIST_L2, 3)
        self.feather = (inside[1:-1, 1:-1] - 1).clip(0) / PIXELS  # 0 at the scene's border
        self.view_ids = _spread_out(sparse, wanted)  # those that get a depth map
        self._matched = _neighbours(sparse, self.view_ids, list(sparse.poses), _MATCHED)
        self._checkers = _neighbours(sparse, self.view_ids, self.view_ids, _CHECKED)
        self._fused = lru_cache(maxsize=32)(
            lambda i: load_arrays(self._path(i, "fused"), "depth", "std")
        )
        self.points = lru_cache(maxsize=CACHED)(self._points)
        self.checked = lru_cache(maxsize=CACHED)(
            lambda i: CheckedDepth(*load_arrays(self._path(i, "checked"), *CheckedDepth._fields))
        )

    def measure(self) -> None:
        """Resumes."""
        for name, work, stage in (
            ("fused", self._fuse, "measuring depth"),
            ("checked", self._check, "checking depth"),
        ):
            missing = [i for i in self.view_ids if not self._path(i, name).exists()]
            in_parallel(work, missing, stage)

    def coverage(self) -> float:
        """The share of a typical view that shows a confirmed surface."""
        some = self.view_ids[:: len(self.view_ids) // 30 + 1]
        return float(np.mean([self.checked(view_id).confirmed.mean() for view_id in some]))

    def _points(self, view_id: int) -> Floats:
        """n x 3 in the world: near ones are denser than voxels, so only every other."""
        depth, weight, _ = self.checked(view_id)
        chosen = weight > 0
        for start in (0, 1):
            chosen[start::2, start::2] &= depth[start::2, start::2] > 1
        return unproject(self.camera, self.sparse.poses[view_id], depth)[chosen]

    def _path(self, view_id: int, name: str) -> Path:
        return self._folder / f"{view_id:06}.{name}.npz"

    def _fuse(self, view_id: int) -> None:
        sparse, camera = self.sparse, self.sparse.camera
        grey, *maps = self.views.read(view_id, "grey", "log_depth", "std")
        prior = DepthMap(*(values.astype(np.float32) for values in maps))
        depths, pixels = sparse.depths(view_id), sparse.seen[view_id].pixels
        stds = np.full(len(depths), _POINT_STD)
        measured = from_points(size_of(prior.std), camera, pixels, depths, stds)
        fused = complete(prior, measured)
        for other in self._matched[view_id]:
            other_from_this = sparse.poses[other].inverse() @ sparse.poses[view_id]
            other_grey = self.views.read(other, "grey")[0]
            measured = measured.merged(
                stereo.match(camera, grey, other_grey, other_from_this, fused)
            )
            fused = complete(prior, measured)
        middle = np.log(np.median(depths))
        known = (fused.std < 1) & (fused.log_depth < middle + np.log(_FARTHEST))
        depth = np.exp(self.rectify(fused.log_depth))
        std = self.rectify(np.where(known, fused.std, 1e3).astype(np.float32))
        save_arrays(self._path(view_id, "fused"), depth=depth, std=np.where(self.scene, std, 1e3))

    def _check(self, view_id: int) -> None:
        """A fish is somewhere else in the next view, which sees through the place where it was."""
        depth, std = self._fused(view_id)
        pose = self.sparse.poses[view_id]
        points = unproject(self.camera, pose, depth)
        agreeing, seeing_through = np.zeros((2, *depth.shape), np.uint8)
        for other in self._checkers[view_id]:
            pixels, expected = project(self.camera, self.sparse.poses[other], points)
            other_depth, other_std = self._fused(other)
            known = sample((other_std < _MAX_STD).astype(np.float32), pixels) > 0.99
            beyond = sample(other_depth, pixels) - expected
            agreeing += known & (np.abs(beyond) < TOLERANCE * expected)
            seeing_through += known & (beyond >= TOLERANCE * expected)
        confirmed = agreeing > seeing_through
        # Video shows everything many times. Parts of a photo may be in no other.
        alone = (seeing_through == 0) & (self.views[view_id].segment is None)
        alone &= depth < _BEYOND_POINTS * np.percentile(self.sparse.depths(view_id), 98)
        facing = _facing(points - pose.translation.astype(np.float32))
        weight = np.where(confirmed, 1, _UNCONFIRMED * alone) * facing / (depth**2 * (std + 0.01))
        weight *= np.minimum(self.feather, _FEATHER)
        weight[(std > _MAX_STD) | (facing < _GRAZING)] = 0
        checked = CheckedDepth(depth, weight.astype(np.float32), confirmed & (weight > 0))
        save_arrays(self._path(view_id, "checked"), **checked._asdict())


def _facing(rays: Floats) -> Floats:
    """The cosine between each ray to the surface and the normal there."""
    normals = np.cross(cv2.Sobel(rays, -1, 1, 0), cv2.Sobel(rays, -1, 0, 1))
    lengths = np.sqrt((normals**2).sum(2) * (rays**2).sum(2))
    cosines = np.abs((normals * rays).sum(2)) / (lengths + 1e-20)
    return cv2.copyMakeBorder(cosines[1:-1, 1:-1], 1, 1, 1, 1, cv2.BORDER_REPLICATE)


def _spread_out(sparse: SparseMap, wanted: int | None) -> list[int]:
    """Views that add something. A hover or a tenth pass then costs no more than the first."""
    view_ids, spacing = list(sparse.poses), _SPACING
    poses = sparse.poses.values()
    places = np.array([[*pose.translation, *pose.rotation[:, 2] / 2] for pose in poses])
    reaches = np.array([np.median(sparse.depths(view_id)) for view_id in view_ids])
    tree = KDTree(places)
    for _ in range(4):
        kept, covered = {view_ids[-1], wanted} & {*view_ids}, np.zeros(len(places), bool)
        for row, view_id in enumerate(view_ids):
            if not covered[row]:
                kept.add(view_id)
                covered[tree.query_ball_point(places[row], spacing * reaches[row])] = True
        if len(kept) >= min(_FEWEST_MAPS, len(view_ids)):
            break
        spacing /= 1.5
    return [view_id for view_id in view_ids if view_id in kept]


def _neighbours(
    sparse: SparseMap, of: list[int], among: list[int], count: int
) -> dict[int, list[int]]:
    """Other views, best first: many shared points, a useful baseline, and each to a new side."""
    view_ids, shared = np.array(list(sparse.poses)), sparse.shared_points()
    centres = np.array([pose.translation for pose in sparse.poses.values()])
    chosen: dict[int, list[int]] = {}
    allowed = np.isin(view_ids, among)
    for row, view_id in zip(np.searchsorted(view_ids, of), of, strict=True):
        rows, counts = shared[row].indices, shared[row].data
        usable = allowed[rows] & (rows != row)
        rows, counts = rows[usable], counts[usable]
        steps = (centres[rows] - centres[row]) / np.median(sparse.depths(view_id))
        lengths = np.linalg.norm(steps, axis=1) + 1e-9
        scores = np.sqrt(counts) * np.minimum(lengths / _BEST_BASELINE, 1) ** 2
        chosen[view_id] = []
        for _ in range(min(count, len(rows))):
            best = scores.argmax()
            chosen[view_id].append(int(view_ids[rows[best]]))
            scores *= 1 - 0.6 * (steps @ steps[best] / lengths / lengths[best]).clip(0, 1)
            scores[best] = -np.inf
    return chosen
