"""One frame of video, and its link to the network's last run."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.images import shrink
from aquamds_ros.core.pixels import rescale_pixels, sample
from aquamds_ros.core.warp import Warp
from aquamds_ros.inference import temporal
from aquamds_ros.inference.model import WORK_SIZE, Restoration
from aquamds_ros.odometry.images import tracking_image
from aquamds_ros.odometry.state import OdometryState

_NETWORK_PERIOD = 0.11  # seconds: every third frame at 30 Hz, with room for a clock's jitter
_FLOW_SIZE = 64, 48  # enough for the few pixels of motion between runs of the network
_THUMBNAIL = 32, 24
_CHANGE = 12  # mean grey levels between thumbnails, past which old maps are of no use


class Images:
    """What each stage takes of a frame."""

    def __init__(self, rgb: Bytes, time: float, interval: float) -> None:
        self.time, self.interval = time, interval  # seconds since the frame before
        self.small = shrink(rgb, WORK_SIZE)
        self.grey = cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY)
        self.tracking = tracking_image(self.grey)
        self._thumbnail = shrink(self.grey, _THUMBNAIL)

    @cached_property
    def specks(self) -> temporal.Specks:
        return temporal.Specks(self.grey)

    @property
    def is_slow(self) -> bool:
        """Whether frames come so seldom, or with so stuck a clock, that the network sees each."""
        return not 0 < 2 * self.interval <= _NETWORK_PERIOD

    def outdates(self, seen: "Images") -> bool:
        """Whether the view has changed since the network saw it, or the next frame is too late."""
        late = self.time + self.interval - seen.time > _NETWORK_PERIOD
        return late or self.is_slow or self.differs_from(seen)

    def differs_from(self, other: "Images") -> bool:
        return cv2.mean(cv2.absdiff(self._thumbnail, other._thumbnail))[0] > _CHANGE


@dataclass(frozen=True, eq=False)
class NetworkRun:
    """A frame that the network has seen."""

    images: Images
    state: OdometryState | None
    camera: Camera
    prior: DepthMap
    restoration: Restoration
    colours: Restoration  # as the frame was shown

    def warp_to(self, state: OdometryState | None) -> Warp | None:
        """None unless the camera was tracked from here to there."""
        if not (self.state and state and self.state.segment == state.segment):
            return None
        motion = state.world_from_camera.inverse() @ self.state.world_from_camera
        return Warp(self.camera, self._coarse_log_depth, motion)

    @cached_property
    def scene_specks(self) -> Bytes:
        return self.images.specks.of_scene(self.restoration)

    @cached_property
    def _coarse_log_depth(self) -> Floats:
        """The prior, in the unit of the poses."""
        assert self.state
        tracks, log_depth = self.state.tracks, cv2.resize(self.prior.log_depth, _FLOW_SIZE)
        at_tracks = sample(log_depth, rescale_pixels(tracks.pixels, self.camera.size, _FLOW_SIZE))
        return log_depth + np.float32(np.median(np.log(np.maximum(tracks.depth, 1e-3)) - at_tracks))


@dataclass(frozen=True, eq=False)
class VideoFrame:
    images: Images
    state: OdometryState | None
    earlier: NetworkRun | None  # the last run before this frame
    own: Restoration | None = None  # if the network has seen this frame too

    @cached_property
    def warp(self) -> Warp | None:
        """From the earlier run to this frame."""
        return self.earlier.warp_to(self.state) if self.earlier else None

    @cached_property
    def colours(self) -> Restoration:
        """They settle towards the network's, frame by frame, so that no run of it is a step."""
        if self.own and not self._continues:
            return self.own
        assert self.earlier
        shown, target = self.earlier.colours, self.earlier.restoration
        if self.own and self.images.is_slow:
            return temporal.steadied(
                self.own, temporal.carried_colours(shown, self.warp), self._elapsed
            )
        now = temporal.carried_colours(temporal.steadied(target, shown, self._elapsed), self.warp)
        return now._replace(behind=self.own.behind, margin=self.own.margin) if self.own else now

    @cached_property
    def restoration(self) -> Restoration:
        restoration = self.colours
        if not self.own:
            restoration = temporal.carried_snow(restoration, self.warp, self.images.small)
        if self.earlier and self._continues and self._elapsed < 2 * _NETWORK_PERIOD:
            return self.images.specks.with_snow(restoration, self.earlier.scene_specks, self.warp)
        return restoration

    @property
    def _elapsed(self) -> float:
        return self.images.time - self.earlier.images.time if self.earlier else np.inf

    @property
    def _continues(self) -> bool:
        """Not after a cut, nor a change of exposure, which the colours must follow at once."""
        if not self.earlier or self._elapsed == 0:
            return False
        return not self.images.differs_from(self.earlier.images)
