"""One frame of video, and its link to the network's last run."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.images import shrink
from aquamds_ros.core.pixels import rescale_pixels, sample
from aquamds_ros.core.warp import Warp
from aquamds_ros.inference import temporal
from aquamds_ros.inference.model import WORK_SIZE, Restoration
from aquamds_ros.odometry.images import tracking_image
from aquamds_ros.odometry.state import OdometryState

NETWORK_PERIOD = 0.11  # seconds: every third frame at 30 Hz, with room for a clock's jitter
_FLOW_SIZE = 64, 48  # enough for the few pixels of motion between runs of the network
_THUMBNAIL = 32, 24
_CHANGE = 12  # mean grey levels between thumbnails, past which old maps are of no use


class Images:
    """What each stage takes of a frame."""

    def __init__(self, rgb: Bytes, time: float) -> None:
        self.time = time
        self.small = shrink(rgb, WORK_SIZE)
        self.grey = cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY)
        self.tracking = tracking_image(self.grey)
        self.thumbnail = shrink(self.grey, _THUMBNAIL)

    def differs_from(self, other: "Images") -> bool:
        return bool(cv2.absdiff(self.thumbnail, other.thumbnail).mean() > _CHANGE)


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A frame, and where the camera was, if that is known."""

    images: Images
    state: OdometryState | None


@dataclass(frozen=True, eq=False)
class NetworkRun:
    viewpoint: Viewpoint
    camera: Camera
    prior: DepthMap
    restoration: Restoration

    def warp(self, old: Viewpoint, new: Viewpoint) -> Warp | None:
        """Between two views near this one. None unless all three were tracked together."""
        if old is new or not (old.state and new.state and self.viewpoint.state):
            return None
        if not old.state.segment == new.state.segment == self.viewpoint.state.segment:
            return None
        motion = new.state.world_from_camera.inverse() @ old.state.world_from_camera
        return Warp(self.camera, self._coarse_log_depth, motion)

    @cached_property
    def _coarse_log_depth(self) -> Floats:
        """The prior, in the unit of the poses."""
        assert self.viewpoint.state
        tracks, log_depth = (
            self.viewpoint.state.tracks,
            cv2.resize(self.prior.log_depth, _FLOW_SIZE),
        )
        at_tracks = sample(
            log_depth, rescale_pixels(tracks.pixels, self.camera.size, size_of(log_depth))
        )
        return log_depth + np.float32(np.median(np.log(np.maximum(tracks.depth, 1e-3)) - at_tracks))


@dataclass(frozen=True, eq=False)
class VideoFrame:
    viewpoint: Viewpoint
    previous: Viewpoint | None
    run: NetworkRun  # the last one, which may be of this frame

    @property
    def time(self) -> float:
        return self.viewpoint.images.time

    def reaches(self, later: Viewpoint) -> bool:
        """Whether this frame's run of the network can be carried to a later view."""
        return (self.run.viewpoint.state is None) == (later.state is None)

    @cached_property
    def warp(self) -> Warp | None:
        """From the network's frame to this one."""
        return self.run.warp(self.run.viewpoint, self.viewpoint)

    @cached_property
    def restoration(self) -> Restoration:
        restoration, now, before = self.run.restoration, self.viewpoint, self.previous
        if now is not self.run.viewpoint:
            restoration = temporal.carried_colours(restoration, self.warp)
            restoration = temporal.carried_snow(restoration, self.warp, now.images.small)
        if before and now.images.time - before.images.time < NETWORK_PERIOD:
            step = self.warp if before is self.run.viewpoint else self.run.warp(before, now)
            restoration = temporal.with_moving_snow(
                restoration, now.images.grey, before.images.grey, step
            )
        return restoration
