"""A bag's sensors, replayed through the runtime's scale filter along the adjusted path."""

import math
import statistics
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Floats, unit
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.result import Result
from aquamds_ros.io.sources import Frame, SensorMessage
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.mapping.metric_scale import POINT_STD, Ground, MetricScale, robust_mean
from aquamds_ros.mapping.trajectory import Placed
from aquamds_ros.odometry.state import OdometryState, Tracks
from aquamds_ros.ros.sensors import SENSOR_INPUTS, SensorInputs
from aquamds_ros.scale.measurements import Altitude, Measurement, Odometry
from aquamds_ros.scale.tracker import ScaleTracker

_RATE = 5.0  # frames a second that are replayed, at least
_BLANK = np.ones((48, 64), np.float32)
# With no confidence anywhere, the filter goes by the map's points alone.
_NO_DEPTH = Result(
    np.zeros((48, 64, 3), np.uint8),
    _BLANK,
    np.dstack([0 * _BLANK] * 2 + [-_BLANK]),
    0 * _BLANK,
    0 * _BLANK,
)
_NO_TRACKS = Tracks(np.empty(0, int), np.empty((0, 2)), np.empty(0), np.empty(0))


class _Tracker(ScaleTracker):
    """Also notes the vertical, in the optical frame."""

    odometry_z: Floats | None = None
    down: Floats | None = None

    def add(self, measurement: Measurement, *args: Any, **options: Any) -> None:
        if isinstance(measurement, Odometry):
            self.odometry_z = measurement.odom_from_camera.rotation[2]
        elif isinstance(measurement, Altitude):
            self.down = np.asarray(measurement.down)
        super().add(measurement, *args, **options)


def replay_sensors(
    footage: Footage, sparse: SparseMap, frames: list[Placed]
) -> tuple[MetricScale | str, Floats | None]:
    """The scale or why there is none, and the vertical in the map, to either side, if known."""
    poses = {round(frame.position, 6): frame for frame in frames}
    first, last = frames[0].position, frames[-1].position
    stride = max(int(len(frames) / (last - first) / _RATE), 1) * footage.selection.stride
    inputs, tracker, ground = SensorInputs(), _Tracker(), Ground(sparse)
    scales, verticals, landmarks, view_id, contradicted = [], [], None, 0, []
    for event in footage.events(footage.selection._replace(start=first, end=last, stride=stride)):
        if isinstance(event, SensorMessage) and event.topic in SENSOR_INPUTS:
            inputs.add_message(event.topic, event.message, event.recorded * 1e-9)
        elif isinstance(event, Frame) and (frame := poses.get(round(event.time, 6))):
            pose, frame_id = frame.world_from_camera, event.message.header.frame_id
            if landmarks is None or frame.view_id != view_id:
                landmarks, view_id = ground.around(pose, frame.time), frame.view_id
            inputs.feed(tracker, footage.settings, frame_id, frame.time, event.recorded * 1e-9)
            state = _state(frame.time, pose, landmarks)
            if scale := tracker.update(_NO_DEPTH, sparse.camera, frame.time, state):
                scales.append(scale)
            contradicted += [tracker.contradiction] * bool(tracker.contradiction)
            vertical = tracker.down if tracker.odometry_z is None else tracker.odometry_z
            verticals += [] if vertical is None else [pose.rotate(vertical)]
    if len(contradicted) > len(scales):
        return contradicted[-1], None
    if not scales:
        return tracker.reason if inputs.heard else "the bag has no altimeter, DVL or odometry", None
    middle, drift = robust_mean(np.log([scale.factor for scale in scales]))
    std = math.hypot(drift, np.median([scale.std for scale in scales]))
    source = statistics.mode(scale.source for scale in scales)
    found = MetricScale(math.exp(middle), std, f"the bag's {source}", source in ("dvl", "odometry"))
    return found, unit(np.mean(verticals, 0)) if verticals else None


def _state(time: float, pose: Pose, landmarks: Any) -> OdometryState:
    return OdometryState(
        time=time,
        segment=1,
        world_from_camera=pose,
        position_std=POINT_STD / 5,
        rotation_std=POINT_STD / 5,
        unit_variance=0.0,
        scene_depth=1.0,
        parallax=1.0,
        reprojection_error=0.0,
        is_keyframe=False,
        tracks=_NO_TRACKS,
        landmarks=landmarks,
    )
