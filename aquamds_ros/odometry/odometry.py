"""From tracking images to poses. It needs no initialisation, as new points start at a prior."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pixels import rescale_pixels, sample
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.features import find_corners, follow, guess_by_descriptors
from aquamds_ros.odometry.lens_check import LensCheck
from aquamds_ros.odometry.resection import Resection, first_guess, resect
from aquamds_ros.odometry.state import OdometryState, Tracks
from aquamds_ros.odometry.window import TRIANGULATED, Keyframe, Sightings, Window

TRACKING = "tracking"
_MOST_TRACKS = 260
_FEWEST_TRACKS = 20
_FEWEST_CELLS = 6  # of the grid below; tracks in fewer may all be on one fish
_GRID = 8, 6
_INLIER = 4.0  # standard deviations
_KEYFRAME_FLOW = 14.0  # median pixels since the last keyframe
_KEYFRAME_LOSS = 0.3  # the share of its tracks that are no longer found
_URGENT = 1.6  # times either of those
_REST = 0.18  # seconds after a keyframe, in which only an urgent need makes another
_SLOW = 0.06  # seconds between frames, past which there is time to track each with care
_STILL = 0.5  # pixels
_PATIENCE = 0.5  # seconds for which a lost view is looked for, before starting afresh


@dataclass(frozen=True)
class _Fix:
    """A frame placed against the newest keyframe."""

    resection: Resection
    inliers: Floats  # indices into the keyframe's tracks
    pixels: Floats  # of the inliers
    flow: float  # their median distance from where the keyframe saw them


class Odometry:
    """Each frame is tracked from the newest keyframe, so a hover does not drift."""

    def __init__(self, camera: Camera, after: "Odometry | None" = None) -> None:
        """Segments and track ids go on from those of `after`."""
        self.camera = camera
        self.status = "no frame yet"
        self.window: Window | None = None
        self._segment: int = after._segment if after else 0
        self._next_id: int = after._next_id if after else 0
        self._camera_from_world = Pose()
        self._velocity: Floats = np.zeros(6)  # the world's, as seen: rotation, translation
        self._tracked_at = -np.inf
        self._lens_check = LensCheck()

    def update(
        self,
        image: Bytes,
        time: float,
        prior: Callable[[], DepthMap],
        scene: Mask | None = None,
        *,
        thorough: bool = True,
    ) -> OdometryState | None:
        """The state at this frame, or None with the reason in `status`.

        `prior` is called only for a keyframe. `scene`, of any size, is False where the image must
        not be tracked. Unless `thorough`, costly work that can wait for a later frame does.
        """
        self._lens = self.camera.resized(size_of(image))
        fix = self._locate(image, time, scene, thorough) if self.window else None
        is_keyframe = False
        if fix:
            self._move(fix, time)
            if is_keyframe := self._needs_keyframe(fix, time, thorough):
                fix = self._add_keyframe(image, time, fix, prior(), scene)
        if fix:
            return self._state(time, fix, is_keyframe)

        first = self._tracked_at == -np.inf
        if thorough and not (self.window and 0 < time - self._tracked_at <= _PATIENCE):
            self._start(image, time, prior, scene)
        # A later start has no pose until another frame confirms it, as its corners may be noise.
        if first and self.window:
            self.status = TRACKING
            return self._state(time, self._keyframe_fix(np.zeros((6, 6))), True)
        return None

    def _move(self, fix: _Fix, time: float) -> None:
        assert self.window
        pose = fix.resection.camera_from_keyframe @ self.window.keyframes[-1].camera_from_world
        if time > self._tracked_at:
            step = pose @ self._camera_from_world.inverse()
            motion = np.append(cv2.Rodrigues(step.rotation)[0], step.translation)
            self._velocity = motion / (time - self._tracked_at)
        self._camera_from_world, self._tracked_at, self.status = pose, time, TRACKING

    def _needs_keyframe(self, fix: _Fix, time: float, thorough: bool) -> bool:
        assert self.window
        lost = 1 - len(fix.inliers) / len(self._tracks)
        need = max(fix.flow / _KEYFRAME_FLOW, lost / _KEYFRAME_LOSS)
        rested = thorough and time - self.window.keyframes[-1].time > _REST
        return need > (1 if rested else _URGENT)

    def _locate(self, image: Bytes, time: float, scene: Mask | None, thorough: bool) -> _Fix | None:
        assert self.window
        keyframe, elapsed = self.window.keyframes[-1], time - self._tracked_at
        motion = self._velocity * (elapsed if elapsed < _PATIENCE else 0)
        guess = Pose.from_rotation_vector(motion[:3], motion[3:]) @ self._camera_from_world
        guess = guess @ keyframe.camera_from_world.inverse()
        # Rounding would compound from frame to frame, until it was no rotation at all.
        guess = Pose.from_rotation_vector(cv2.Rodrigues(guess.rotation)[0], guess.translation)
        fix = self._fit(image, self._predicted(guess), guess, carefully=elapsed > _SLOW)
        if thorough and (fix is None or len(fix.inliers) < len(self._tracks) / 2):
            guesses = guess_by_descriptors(keyframe.image, image, self._tracks["pixel"], scene)
            other = None if guesses is None else self._fit(image, guesses, None, carefully=True)
            if other and (fix is None or len(other.inliers) > len(fix.inliers)):
                return other
        if fix is None:
            self.status = "the view changed too fast, or is blocked"
        return fix

    def _predicted(self, camera_from_keyframe: Pose) -> Floats:
        points = camera_from_keyframe.transform(self._points)
        points[:, 2] = np.maximum(points[:, 2], 0.1 * self._points[:, 2])
        return np.clip(self._lens.project(points), -1e4, 1e4)

    def _fit(
        self, image: Bytes, guesses: Floats, pose: Pose | None, *, carefully: bool
    ) -> _Fix | None:
        assert self.window
        start = self._tracks["pixel"]
        pixels, found = follow(
            self.window.keyframes[-1].image, image, start, guesses, carefully=carefully
        )
        flow = np.linalg.norm(pixels - start, axis=1)
        # Text and the vehicle's own parts would outvote a faint scene by holding perfectly still.
        still = found & (flow < _STILL)
        if self._cells(pixels[found & (flow > 4 * _STILL)]) > self._cells(pixels[still]):
            found &= ~still
        chosen = np.flatnonzero(found)
        if len(chosen) < _FEWEST_TRACKS:
            return None
        points, rays = self._points[chosen], self._lens.unproject(pixels[chosen])
        pixel = 1 / self._focal[chosen]
        pose = pose or first_guess(points, rays, 10 * float(pixel.mean()))
        if pose is None:
            return None
        resection = resect(points, self._tracks["std"][chosen], rays, pixel, pose)
        inliers = chosen[resection.errors < _INLIER]
        if len(inliers) < max(_FEWEST_TRACKS, len(chosen) / 2):
            return None
        if self._cells(pixels[inliers]) < _FEWEST_CELLS:
            return None
        return _Fix(resection, inliers, pixels[inliers], float(np.median(flow[inliers])))

    def _cells(self, pixels: Floats) -> int:
        column, row = (pixels * _GRID / self._lens.size).astype(int).T
        return int(np.count_nonzero(np.bincount(row * _GRID[0] + column)))

    def _start(
        self, image: Bytes, time: float, prior: Callable[[], DepthMap], scene: Mask | None
    ) -> None:
        self.window, self.status = None, "too little texture to track"
        corners = find_corners(image, np.empty((0, 2)), _MOST_TRACKS, self._usable(scene))
        if len(corners) < 1.5 * _FEWEST_TRACKS or self._cells(corners) < _FEWEST_CELLS:
            return
        self.window = Window(Keyframe(time, image, self._camera_from_world))
        self._add_points(corners, prior())
        self.status = "starting"
        self._segment += 1
        self._velocity = np.zeros(6)
        self._tracked_at = time

    def _add_keyframe(
        self, image: Bytes, time: float, fix: _Fix, prior: DepthMap, scene: Mask | None
    ) -> _Fix | None:
        assert self.window
        window, pose = self.window, fix.resection.camera_from_keyframe
        guesses = self._predicted(pose)
        guesses[fix.inliers] = fix.pixels
        fix = self._fit(image, guesses, pose, carefully=True) or fix
        scene = self._usable(scene)
        kept = sample(scene, rescale_pixels(fix.pixels, self._lens.size, size_of(scene)))
        if kept.sum() < _FEWEST_TRACKS:
            self.window, self.status = None, "only the vehicle or an overlay was tracked"
            return None
        pose = fix.resection.camera_from_keyframe @ window.keyframes[-1].camera_from_world
        seen = self._sightings(fix.pixels[kept], prior)
        window.add_keyframe(Keyframe(time, image, pose), window.live[fix.inliers[kept]], seen)
        self._lens_check.add(window.lens_evidence, float(np.percentile((seen.rays**2).sum(1), 90)))
        taken = window.points["pixel"][window.live]
        self._add_points(find_corners(image, taken, _MOST_TRACKS - len(taken), scene), prior)
        self._camera_from_world = window.keyframes[-1].camera_from_world
        if len(taken) < _FEWEST_TRACKS / 2:
            self.window, self.status = None, "the tracks fit no rigid scene"
            return None
        return self._keyframe_fix(fix.resection.covariance)

    def _usable(self, scene: Mask | None) -> Mask:
        if scene is None:
            return self.camera.usable((128, 96))
        return scene & self.camera.usable(size_of(scene))

    def _add_points(self, corners: Floats, prior: DepthMap) -> None:
        assert self.window
        window = self.window
        window.add_points(self._next_id + np.arange(len(corners)), self._sightings(corners, prior))
        self._next_id += len(corners)
        self._tracks = window.points[window.live]
        newest = len(window.keyframes) - 1
        self._focal = self._tracks["focal"][:, newest]
        depth = window.keyframes[-1].camera_from_world.transform(self._tracks["position"])[:, 2:]
        self._points = np.column_stack([self._tracks["rays"][:, newest] * depth, depth])

    def _sightings(self, pixels: Floats, prior: DepthMap) -> Sightings:
        rays = self._lens.unproject(pixels)
        focal = np.sqrt(2) / np.linalg.norm(self._lens.unproject(pixels + 1) - rays, axis=1)
        places = rescale_pixels(pixels, self._lens.size, size_of(prior.std))
        return Sightings(pixels, rays, focal, *(sample(values, places) for values in prior))

    def _keyframe_fix(self, covariance: Floats) -> _Fix:
        count = len(self._tracks)
        resection = Resection(Pose(), np.zeros(count), covariance)
        return _Fix(resection, np.arange(count), self._tracks["pixel"], 0.0)

    def _state(self, time: float, fix: _Fix, is_keyframe: bool) -> OdometryState:
        assert self.window
        depth = fix.resection.camera_from_keyframe.transform(self._points[fix.inliers])[:, 2]
        std, variances = self._tracks["std"][fix.inliers], fix.resection.covariance.diagonal()
        pixels = rescale_pixels(fix.pixels, self._lens.size, self.camera.size)
        return OdometryState(
            time=time,
            segment=self._segment,
            world_from_camera=self._camera_from_world.inverse(),
            position_std=float(np.sqrt(variances[3:].mean())),
            rotation_std=float(np.sqrt(variances[:3].mean())),
            unit_variance=self.window.unit_variance,
            scene_depth=float(np.median(depth)),
            parallax=float(np.mean(std < TRIANGULATED)),
            reprojection_error=self.window.reprojection_error,
            is_keyframe=is_keyframe,
            tracks=Tracks(self._tracks["id"][fix.inliers], pixels, depth, std),
            landmarks=self.window.landmarks,
            fault=self._lens_check.fault,
        )
