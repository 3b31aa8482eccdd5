"""A small tf buffer. tf2 itself is absent offline, and both paths must give the same answers."""

import bisect
from typing import Any

from aquamds_ros.core.pose import Pose

_HISTORY, _MOST_SAMPLES = 10.0, 2000  # seconds, as in tf2; and for each moving frame
_WIDEST_GAP = 2.0  # seconds between two samples that are interpolated
_EXTRAPOLATION = 0.15  # seconds beyond the samples, for a frame that is moving
_HOLD = 1.0  # the same for one that is not


def seconds_of(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def pose_of(position: Any, rotation: Any) -> Pose:
    """From a message's vector or point, and its quaternion."""
    xyzw = rotation.x, rotation.y, rotation.z, rotation.w
    return Pose.from_quaternion(xyzw, (position.x, position.y, position.z))


class _Link:
    """One frame's transforms to its parent, in the order of time."""

    def __init__(self, parent: str) -> None:
        self.parent = parent
        self._times: list[float] = []
        self._transforms: list[Any] = []  # messages until they are looked up, as most never are

    def add(self, time: float, transform: Any) -> None:
        """A time of zero means that the transform holds until the next one comes."""
        times, transforms = self._times, self._transforms
        # A sample may come a little out of order. One much older means that the clock went back.
        if not time or (times and (not times[-1] or time < times[-1] - _HOLD)):
            del times[:], transforms[:]
        place = bisect.bisect_left(times, time)
        same = slice(place, bisect.bisect_right(times, time))
        times[same], transforms[same] = [time], [transform]
        old = max(bisect.bisect_left(times, times[-1] - _HISTORY), len(times) - _MOST_SAMPLES)
        del times[:old], transforms[:old]

    def at(self, time: float) -> Pose | None:
        """At time zero, the newest, as in tf2."""
        times = self._times
        if not time or not times[-1]:
            return self._pose(-1)
        beyond = max(times[0] - time, time - times[-1])
        if len(times) == 1:
            return self._pose(0) if beyond <= _HOLD else None
        after = min(max(bisect.bisect_left(times, time), 1), len(times) - 1)
        first, second = self._pose(after - 1), self._pose(after)
        if abs(first.matrix - second.matrix).max() < 1e-9:
            return second if beyond <= _HOLD else None
        gap, since = times[after] - times[after - 1], time - times[after - 1]
        if beyond > _EXTRAPOLATION or (gap > _WIDEST_GAP and _EXTRAPOLATION < since < gap):
            return None
        # Going on for longer than the samples are apart would only magnify their noise.
        return first.interpolate(second, min(max(since / gap, -1), 2))

    def _pose(self, index: int) -> Pose:
        if not isinstance(transform := self._transforms[index], Pose):
            self._transforms[index] = pose_of(transform.translation, transform.rotation)
        return self._transforms[index]


class TfBuffer:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child frame

    def add(self, message: Any, static: bool) -> None:
        for stamped in message.transforms:
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            if child not in self._links or self._links[child].parent != parent:
                self._links[child] = _Link(parent)
            self._links[child].add(0.0 if static else seconds_of(stamped.header), stamped.transform)

    def look_up(self, target: str, source: str, time: float) -> Pose | None:
        """target_from_source, if the two are joined at that time."""
        targets, sources = self._ancestors(target.lstrip("/")), self._ancestors(source.lstrip("/"))
        root = next((frame for frame in targets if frame in sources), None)
        if root is None:
            return None
        root_from_target = self._chained(targets[: targets.index(root)], time)
        root_from_source = self._chained(sources[: sources.index(root)], time)
        if root_from_target is None or root_from_source is None:
            return None
        return root_from_target.inverse() @ root_from_source

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._links and self._links[chain[-1]].parent not in chain:
            chain.append(self._links[chain[-1]].parent)
        return chain

    def _chained(self, frames: list[str], time: float) -> Pose | None:
        pose = Pose()
        for frame in frames:
            if (parent_from_frame := self._links[frame].at(time)) is None:
                return None
            pose = parent_from_frame @ pose
        return pose
