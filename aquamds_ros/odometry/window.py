"""The last few keyframes, and the points that they saw."""

from dataclasses import dataclass

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.bundle import DepthPrior, adjust
from aquamds_ros.odometry.state import Landmarks

KEYFRAMES = 8
TRIANGULATED = 0.05  # the expected error in log depth, below which a point counts as measured
LEAST_BASELINE = 0.025  # as a share of the scene's depth; below it, noise passes for parallax
_VIEW_STD = 0.15  # of the network's log unit, between views a radian apart
_FEW = 15  # triangulated points
_HELD_STD = 0.03
_MOST_ERROR = 2.5  # pixels of reprojection error
_CLEAN = 0.4  # the RMS reprojection error that TRACKING_NOISE allows for
_LANDMARK_STD = 0.15
_MOST_LANDMARKS = 6000
_LEAST_PRIOR_STD = 0.15  # neighbouring points share the network's error, so each counts for less
_BIAS_STD = 0.02, 0.3, 0.1, 0.1  # of the network's log unit, its relief, and its slant in x and y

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
        self.reprojection_error, self.lens_evidence = 0.0, np.zeros((2, 3))
        self._remembered = self.landmarks = Landmarks(np.empty((0, 3)), np.empty(0), np.empty(0))
        self._network_unit, self._network_bias = 0.0, np.zeros(len(_BIAS_STD))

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
        depth = np.exp(seen.log_depth + self._network_unit + _bias_basis(seen) @ self._network_bias)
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
        prior = self._network_prior(before, indices, seen)
        # A point's own past stands in for keyframes that have left the window.
        veteran = (points["age"] > (points["focal"] > 0).sum(1)) & (was_std < TRIANGULATED)
        prior.mean[veteran], prior.basis[veteran] = before[veteran], 0
        prior.std[veteran] = 2 * was_std[veteran] + TRIANGULATED
        # With no baseline, free depths would turn drifting snow or caustics into travel.
        held = self._baselines() < LEAST_BASELINE * np.exp(np.median(before[indices]))
        prior.mean[held], prior.basis[held], prior.std[held] = before[held], 0, _HELD_STD

        adjusted = adjust(
            [keyframe.camera_from_world for keyframe in self.keyframes],
            points["position"],
            points["rays"][:, :count].transpose(1, 0, 2),
            points["focal"][:, :count].T.copy(),
            anchors,
            prior,
        )
        for keyframe, pose in zip(self.keyframes, adjusted.poses, strict=True):
            keyframe.camera_from_world = pose
        points["position"] = adjusted.points
        errors = np.minimum(adjusted.errors[-1, indices], _MOST_ERROR)
        self.reprojection_error = float(np.sqrt(np.mean(errors**2)))
        # Snow and caustics make tracks wander, and the reprojection error shows how much.
        noise = max(self.reprojection_error / _CLEAN, 1)
        self.lens_evidence = adjusted.lens_evidence / noise**2
        std = np.minimum(adjusted.std * noise, np.maximum(adjusted.std, prior.std))
        points["std"] = np.where(veteran, np.minimum(std, 1.1 * was_std), std)
        points["std"][held] = was_std[held]
        self._keep_unit(before - self._log_depths(anchors), np.hypot(was_std, points["std"]))
        self._network_bias = adjusted.bias * (0, 1, 1, 1)  # the unit is found afresh
        self._align_network(self._log_depths(anchors)[indices], points["std"][indices], seen)

        self._allow_for_new_view(indices)
        wrong = adjusted.errors.max(0) > _MOST_ERROR
        self.points = points[~wrong]

    def _network_prior(self, log_depth: Floats, indices: Floats, seen: Sightings) -> DepthPrior:
        """The network's depth for the points in view; the others stay loosely where they are."""
        self._align_network(log_depth[indices], self.points["std"][indices], seen)
        count, bias = len(log_depth), self._network_bias.copy()
        prior = DepthPrior(log_depth.copy(), np.ones(count), np.zeros((count, len(bias))), bias)
        prior.mean[indices] = seen.log_depth + self._network_unit
        prior.std[indices] = np.maximum(seen.std, _LEAST_PRIOR_STD)
        prior.basis[indices] = _bias_basis(seen)
        return prior

    def _align_network(self, log_depth: Floats, std: Floats, seen: Sightings) -> None:
        """Find the network's unit in this keyframe."""
        error = log_depth - seen.log_depth - _bias_basis(seen) @ self._network_bias
        self._network_unit = _robust_mean(error, np.hypot(std, seen.std))

    def _keep_unit(self, shrinkage: Floats, std: Floats) -> None:
        """Undo any change of unit, as the best-known points show it."""
        std = np.hypot(std, 0.01)
        factor = float(np.exp(_robust_mean(shrinkage, std)))
        centre = self.keyframes[0].camera_from_world.inverse().translation
        self.points["position"] = centre + factor * (self.points["position"] - centre)
        for keyframe in self.keyframes:
            pose = keyframe.camera_from_world
            pivot = pose.rotate(centre)
            keyframe.camera_from_world = Pose(
                pose.rotation, factor * (pose.translation + pivot) - pivot
            )
        self.unit_variance += 2 / (std**-2).sum()

    def _allow_for_new_view(self, indices: Floats) -> None:
        """With few points triangulated, the unit rests on the network, which errs in each view."""
        points, newest = self.points[indices], len(self.keyframes) - 1
        flow = np.linalg.norm(points["rays"][:, newest] - points["rays"][:, newest - 1], axis=1)
        support = np.count_nonzero(points["std"] < TRIANGULATED) / _FEW
        self.unit_variance += float(np.median(flow)) * _VIEW_STD**2 / (1 + support**2)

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

    def _baselines(self) -> Floats:
        """For each point, the distance between the first and last keyframes that saw it."""
        centres = np.array([one.camera_from_world.inverse().translation for one in self.keyframes])
        first = (self.points["focal"] > 0).argmax(1)
        return np.linalg.norm(centres[self._last_seen()] - centres[first], axis=1)

    def _last_seen(self) -> Floats:
        return ((self.points["focal"] > 0) * np.arange(KEYFRAMES)).max(1)

    def _log_depths(self, anchors: Floats) -> Floats:
        poses = [keyframe.camera_from_world for keyframe in self.keyframes]
        rows = np.array([(*pose.rotation[2], pose.translation[2]) for pose in poses])[anchors]
        depth = (rows[:, :3] * self.points["position"]).sum(1) + rows[:, 3]
        return np.log(np.maximum(depth, 1e-3))


def _bias_basis(seen: Sightings) -> Floats:
    return np.column_stack([np.ones(len(seen.rays)), seen.log_depth, seen.rays]) * _BIAS_STD


def _robust_mean(values: Floats, std: Floats) -> float:
    mean = np.median(values)
    for _ in range(2):
        mean = np.average(values, weights=1 / (std**2 + (values - mean) ** 2))
    return float(mean)
