"""What the camera saw lately, in one unit of length, for measurements to be matched against."""

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale.coarse_frame import CoarseFrame, DepthMaps
from aquamds_ros.scale.drift import unit_change
from aquamds_ros.scale.visual_path import VisualPath

SLACK = 0.15  # seconds by which a measurement may miss the frame that it is matched to
_UNTRACKED_HISTORY = 2.0  # seconds of frames that are kept for late measurements
# The std of log scale's random walk in a second, and of a step from one unit to an unrelated one.
_TRACKED_DRIFT, _UNTRACKED_DRIFT, _HANDOVER = 0.01, 0.07, 0.05
_UNTRACKED_SPEED = 0.2  # scene depths a second, assumed


class View(NamedTuple):
    """A frame to match one measurement to."""

    frame: Callable[[], CoarseFrame]  # worked out only when it is asked for
    unit: float  # how much larger its log depth is than the first frame's, for the same metres
    frame_from_then: Pose  # the camera's motion from the measurement to that frame
    world_from_then: Pose | None  # the camera's pose at the measurement, if it was tracked


class Step(NamedTuple):
    variance: float  # that the unit has gained
    moved: float  # as a share of the scene's depth


class Views:
    """While the camera is tracked, its path joins any recent time to the newest frame, and the unit
    holds. Otherwise each frame has a unit of its own, which is found from the frame before.
    """

    def __init__(self) -> None:
        self.path = VisualPath()
        self.odometry: OdometryState | None = None
        self._frames: deque[tuple[float, View]] = deque(maxlen=128)

    @property
    def newest(self) -> View:
        return self._frames[-1][1]

    def advance(
        self, result: DepthMaps, camera: Camera, time: float, odometry: OdometryState | None
    ) -> Step | str:
        """Take the next frame; or say why it has nothing to do with the last, and take nothing."""
        frame = cache(partial(CoarseFrame, result, camera)) if odometry else _now(result, camera)
        before, unit, variance, moved = self.odometry, 0.0, 0.0, 0.0
        continues = False
        if self._frames:
            last_time, last = self._frames[-1]
            if time < last_time:
                return "time jumped back"
            if odometry and before and odometry.segment == before.segment:
                continues, unit = True, last.unit
                variance = _TRACKED_DRIFT**2 * (time - last_time)
                variance += max(odometry.unit_variance - before.unit_variance, 0)
            elif (change := unit_change(last.frame(), frame())) is None:
                return "tracking was lost" if before else "the scene changed abruptly"
            else:
                unit, variance = last.unit + change, _HANDOVER**2 * bool(odometry or before)
                variance += _UNTRACKED_DRIFT**2 * max(time - last_time, 0.01)
                moved = _UNTRACKED_SPEED * (time - last_time)
        if not continues and (odometry or before):
            self.path = VisualPath()
        if odometry:
            step = self.path.add(time, odometry.world_from_camera, odometry.unit_variance)
            moved = step / odometry.scene_depth
        if odometry or before:
            self._frames.clear()  # a tracked frame holds on to its whole image
        while self._frames and time - self._frames[0][0] > _UNTRACKED_HISTORY:
            self._frames.popleft()
        self._frames.append((time, View(frame, unit, _STILL, None)))
        self.odometry = odometry
        return Step(variance, moved)

    def at(self, time: float) -> View | None:
        """None if `time` is further back than anything that is remembered."""
        if self.odometry is None:
            view = min(reversed(self._frames), key=lambda seen: abs(seen[0] - time))[1]
            return view if time >= self._frames[0][0] - SLACK else None
        if (pose := self.path.pose_at(time, SLACK)) is None:
            return None
        since = self.odometry.world_from_camera.inverse() @ pose
        return self.newest._replace(frame_from_then=since, world_from_then=pose)


_STILL = Pose()


def _now(result: DepthMaps, camera: Camera) -> Callable[[], CoarseFrame]:
    frame = CoarseFrame(result, camera).detached()
    return lambda: frame
