"""The last few keyframes, and the points that they saw."""

from dataclasses import dataclass

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.bundle import DepthPrior, adjust
from aquamds_ros.odometry.state import Landmarks

KEYFRAMES = 8
TRIANGULATED = 0.05  # the expected error in log depth, below which a point counts as measured
_MOST_ERROR = 2.5  # pixels of reprojection error
_LANDMARK_STD = 0.15
_MOST_LANDMARKS = 6000
_LEAST_PRIOR_STD = 0.25  # neighbouring points share the network's error, so each counts for less
_BIAS_STD = 0.02, 0.4, 0.2, 0.2  # of the network's log unit, its relief, and its slant in x and y

# One row a point. Column k of `rays` and `focal` belongs to keyframe k; `focal` is 0 if unseen.
_POINT = np.dtype(
    [
        ("id", np.int64),
        ("position", float, 3),  # in the world
        ("std", float),  # of log depth
        ("age", np.int64),  # keyframes that have seen it
        ("pixel", float, 2),  # in the last of them
        ("rays", float, (KEYFRAMES, 2)),
        ("focal", float, KEYFRAMES),
    ]
)


@dataclass(eq=False)
class Keyframe:
    time: float
    image: Bytes  # the tracking image
    camera_from_world: Pose  # bundle adjustment keeps this up to date


@dataclass(frozen=True)
class Sightings:
    """Where a new keyframe shows n points, and what the network makes of them."""

    pixels: Floats  # n x 2
    rays: Floats  # n x 2
    focal: Floats  # n: pixels per unit of ray
    log_depth: Floats  # n, in the network's unit
    std: Floats  # n


class Window:
    def __init__(self, keyframe: Keyframe) -> None:
        self.keyframes = [keyframe]
        self.points = np.zeros(0, _POINT)
        self.unit_variance = 0.0
        self.reprojection_error = 0.0
        self._remembered = self.landmarks = Landmarks(np.empty((0, 3)), np.empty(0), np.empty(0))
        self._network_bias = np.zeros(len(_BIAS_STD))

    @property
    def live(self) -> Floats:
        """The indices of the points that the newest keyframe saw."""
        return np.flatnonzero(self.points["focal"][:, len(self.keyframes) - 1])

    def add_keyframe(self, keyframe: Keyframe, indices: Floats, seen: Sightings) -> None:
        """Take a keyframe that shows the points at `indices`, and adjust the whole window."""
        points = self.points
        if len(self.keyframes) == KEYFRAMES:
            del self.keyframes[0]
            for name in ("rays", "focal"):
                points[name][:, :-1] = points[name][:, 1:]
                points[name][:, -1] = 0
        self.keyframes.append(keyframe)
        self._record(points, indices, seen)
        self._adjust(indices, seen)
        self._forget()

    def add_points(self, ids: Floats, seen: Sightings) -> None:
        """Start points in the newest keyframe, at the network's depth less its known bias."""
        new = np.zeros(len(ids), _POINT)
        self._record(new, np.arange(len(ids)), seen)
        depth = np.exp(seen.log_depth + _bias_basis(seen) @ self._network_bias)
        local = np.column_stack([seen.rays, np.ones(len(ids))]) * depth[:, None]
        new["position"] = self.keyframes[-1].camera_from_world.inverse().transform(local)
        new["id"], new["std"] = ids, np.maximum(seen.std, _LEAST_PRIOR_STD)
        self.points = np.concatenate([self.points, new])

    def _record(self, points: Floats, indices: Floats, seen: Sightings) -> None:
        newest = len(self.keyframes) - 1
        points["rays"][indices, newest], points["focal"][indices, newest] = seen.rays, seen.focal
        points["pixel"][indices] = seen.pixels
        points["age"][indices] += 1

    def _adjust(self, indices: Floats, seen: Sightings) -> None:
        count, points = len(self.keyframes), self.points
        anchors = self._last_seen()
        before, was_std = self._log_depths(anchors), points["std"].copy()

        # A point's own past stands in for keyframes that have left the window.
        prior = DepthPrior(
            before.copy(), np.full(len(points), 1.0), np.zeros((len(points), len(_BIAS_STD)))
        )
        self._fit_network(before[indices], was_std[indices], seen)
        prior.basis[indices] = basis = _bias_basis(seen)
        prior.mean[indices] = seen.log_depth + basis @ self._network_bias
        prior.std[indices] = np.maximum(seen.std, _LEAST_PRIOR_STD)
        veteran = (points["age"] > (points["focal"] > 0).sum(1)) & (was_std < TRIANGULATED)
        prior.mean[veteran], prior.basis[veteran] = before[veteran], 0
        prior.std[veteran] = 2 * was_std[veteran] + TRIANGULATED

        adjusted = adjust(
            [keyframe.camera_from_world for keyframe in self.keyframes],
            points["position"],
            points["rays"][:, :count].transpose(1, 0, 2),
            points["focal"][:, :count].T.copy(),
            anchors,
            prior,
            steps=3 if np.median(was_std[indices]) < TRIANGULATED else 6,
        )
        for keyframe, pose in zip(self.keyframes, adjusted.poses, strict=True):
            keyframe.camera_from_world = pose
        points["position"] = adjusted.points
        points["std"] = np.where(veteran, np.minimum(adjusted.std, 1.1 * was_std), adjusted.std)
        self._keep_unit(before - self._log_depths(anchors), np.hypot(was_std, points["std"]))
        self._fit_network(self._log_depths(anchors)[indices], points["std"][indices], seen)

        wrong = adjusted.errors.max(0) > _MOST_ERROR
        errors = adjusted.errors[-1, indices]
        self.reprojection_error = float(np.sqrt(np.mean(np.minimum(errors, _MOST_ERROR) ** 2)))
        self.points = points[~wrong]

    def _fit_network(self, log_depth: Floats, std: Floats, seen: Sightings) -> None:
        """IRLS ridge regression of the network's error on its biases."""
        basis, error = _bias_basis(seen), log_depth - seen.log_depth
        variance = std**2 + np.maximum(seen.std, _LEAST_PRIOR_STD) ** 2
        misfit = error - np.median(error)
        for _ in range(2):
            weighted = basis.T / (variance + misfit**2)
            ridge = np.diag([1e-9, 1, 1, 1])
            self._network_bias = np.linalg.solve(weighted @ basis + ridge, weighted @ error)
            misfit = error - basis @ self._network_bias

    def _keep_unit(self, shrinkage: Floats, std: Floats) -> None:
        """Undo any change of unit, as the best-known points show it."""
        weights = 1 / (std**2 + 0.01**2)
        change = np.average(shrinkage, weights=weights)
        weights /= 1 + (shrinkage - change) ** 2 * weights
        factor = float(np.exp(np.average(shrinkage, weights=weights)))
        centre = self.keyframes[0].camera_from_world.inverse().translation
        self.points["position"] = centre + factor * (self.points["position"] - centre)
        for keyframe in self.keyframes:
            pose = keyframe.camera_from_world
            pivot = pose.rotate(centre)
            keyframe.camera_from_world = Pose(
                pose.rotation, factor * (pose.translation + pivot) - pivot
            )
        self.unit_variance += 2 / weights.sum()

    def _forget(self) -> None:
        """Move the points that no longer constrain a pose to the landmarks, which are bounded."""
        lost = np.ones(len(self.points), bool)
        lost[self.live] = False
        views = (self.points["focal"] > 0).sum(1)
        leaving = lost & (views < 3)
        self._remembered = self._with_landmarks(leaving)
        self.points = self.points[~leaving]
        self.landmarks = self._with_landmarks(np.ones(len(self.points), bool))

    def _with_landmarks(self, chosen: Mask) -> Landmarks:
        points = self.points
        chosen = chosen & (points["std"] < _LANDMARK_STD) & (points["age"] > 1)
        times = np.array([keyframe.time for keyframe in self.keyframes])[self._last_seen()]
        new = points["position"][chosen], points["std"][chosen], times[chosen]
        pairs = zip(self._remembered, new, strict=True)
        return Landmarks(*(np.concatenate(pair)[-_MOST_LANDMARKS:] for pair in pairs))

    def _last_seen(self) -> Floats:
        return ((self.points["focal"] > 0) * np.arange(KEYFRAMES)).max(1)

    def _log_depths(self, anchors: Floats) -> Floats:
        rows = np.array([keyframe.camera_from_world.matrix[2] for keyframe in self.keyframes])
        depth = (rows[anchors, :3] * self.points["position"]).sum(1) + rows[anchors, 3]
        return np.log(np.maximum(depth, 1e-3))


def _bias_basis(seen: Sightings) -> Floats:
    return np.column_stack([np.ones(len(seen.rays)), seen.log_depth, seen.rays]) * _BIAS_STD
