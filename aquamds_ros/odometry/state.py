"""What the odometry knows after a frame. Lengths are in the visual unit of the segment."""

from dataclasses import dataclass
from typing import NamedTuple

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose


class Tracks(NamedTuple):
    """The points that this frame shows."""

    ids: Floats  # n integers, never reused
    pixels: Floats  # n x 2, in the camera's own distorted image
    depth: Floats  # n: z in this frame
    std: Floats  # n: of log depth


class Landmarks(NamedTuple):
    """Triangulated points, in view or remembered."""

    points: Floats  # m x 3, in the world frame
    std: Floats  # m: of log depth, from where they were last seen
    time: Floats  # m: when they were last seen, in seconds


@dataclass(frozen=True)
class OdometryState:
    time: float
    segment: int  # goes up when tracking restarts, with a new unit and no landmarks
    world_from_camera: Pose
    position_std: float  # against the last keyframes
    rotation_std: float  # radians
    unit_variance: float  # of the unit's log, accumulated since the segment began
    scene_depth: float  # the tracks' median z
    parallax: float  # the share of the tracks that are triangulated; 0 in a hover or a pure turn
    reprojection_error: float  # RMS, in pixels of the tracking image
    is_keyframe: bool
    tracks: Tracks
    landmarks: Landmarks
    fault: str = ""  # why the motion contradicts the calibration
