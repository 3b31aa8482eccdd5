"""The network's depth, corrected by tracked points and by dense matching."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pose import Pose
from aquamds_ros.depth.completion import complete, from_points
from aquamds_ros.depth.keyframe_depth import KeyframeDepth, best_neighbour
from aquamds_ros.depth.normals import blend_normals
from aquamds_ros.inference.model import Geometry
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.odometry.window import Keyframe

_MEASURED = 0.08  # a measurement's std, below which it outranks the network's open water
_RIM = np.ones((11, 11), np.uint8)  # how far a matching window carries an outline's depth
_EDGE = 0.12  # a step in the prior's log depth that is an outline
_CROWD = 21, 21
_DOUBTFUL = 0.3  # the std of a point in open water or seen through a wrong lens
_ANIMAL = np.ones((21, 21), np.uint8)  # a third of the image's width
_PROMINENT = 0.25  # in log depth, from what lies all round
_MISSED_STD = 0.25  # of something that moves, and that the network shows as background
_SLOPE_STD = 0.025  # the depth's std at which its slopes are as good as the network's normals


@dataclass(frozen=True, eq=False)
class FusedDepth:
    """The maps of a frame that the network has seen. Each is worked out when it is first read."""

    camera: Camera
    network: Geometry
    prior: DepthMap
    image: Bytes  # the tracking image
    state: OdometryState | None = None  # with none, the maps are the network's
    keyframe: KeyframeDepth | None = None
    now_from_keyframe: Pose | None = None  # None if this frame is that keyframe

    @cached_property
    def dense(self) -> KeyframeDepth:
        """The dense measurement in this view, less what is not to be believed."""
        carried = self.keyframe
        if carried is None:
            nothing = DepthMap(self.prior.log_depth, np.full_like(self.prior.std, np.inf))
            return KeyframeDepth(self.image, nothing, np.zeros(self.prior.std.shape, bool))
        if self.now_from_keyframe:
            carried = carried.seen_from(self.camera, self.image, self.now_from_keyframe)
        # A window that holds an object's outline gives the object's depth to what lies behind it.
        behind = self.prior.log_depth - cv2.erode(self.prior.log_depth, _RIM)
        std = np.maximum(carried.measurement.std, behind - _EDGE)
        # In open water, only an area of matches is a surface; lone ones are marine snow.
        crowd = cv2.blur((std < _MEASURED).astype(np.float32), _CROWD)
        std[crowd < self.network.open_water / 2] = np.inf
        return carried._replace(measurement=carried.measurement._replace(std=std))

    @cached_property
    def depth(self) -> DepthMap:
        if self.state is None:
            return self.prior
        _, dense, changed = self.dense
        sparse = from_points(size_of(self.prior.std), self.camera, *self.state.tracks[1:])
        doubt = 1 if self.state.fault else self.network.open_water
        np.maximum(sparse.std, doubt * _DOUBTFUL, out=sparse.std)
        points = sparse.std < dense.std
        depth = complete(self.prior, DepthMap(*map(np.where, (points, points), sparse, dense)))
        moving = cv2.medianBlur((changed & (dense.std > _MEASURED)).view(np.uint8), 5).view(bool)
        if moving.any():
            # Only the network can place what moves, and only if it has seen it stand out.
            prominence = cv2.morphologyEx(
                cv2.resize(self.prior.log_depth, (64, 48)), cv2.MORPH_BLACKHAT, _ANIMAL
            )
            seen = cv2.resize(prominence, size_of(moving))[moving] > _PROMINENT
            least = np.where(seen, self.prior.std[moving], _MISSED_STD)
            depth.std[moving] = np.maximum(depth.std[moving], least)
        return depth

    @cached_property
    def measured(self) -> Mask:
        """Where dense matching has found a surface, with its small gaps closed."""
        _, dense, changed = self.dense
        found = cv2.medianBlur((dense.std < _MEASURED).view(np.uint8), 5)
        closed = cv2.morphologyEx(found, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        return found.view(bool) | (closed.view(bool) & ~changed)

    @cached_property
    def open_water(self) -> Floats:
        return self.network.open_water * ~self.measured

    @cached_property
    def normals(self) -> Floats:
        if not self.measured.any():
            return self.network.normals
        share = cv2.blur(self.measured / (1 + (self.depth.std / _SLOPE_STD) ** 2), (9, 9))
        return blend_normals(self.camera, self.depth.log_depth, self.network.normals, share)


class DepthFusion:
    """Holds the newest keyframe's measurement. Its matching can wait for a quieter frame."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._state: OdometryState | None = None
        self._depth: KeyframeDepth | None = None
        self._neighbour: Keyframe | None = None

    def update(self, fused: FusedDepth, keyframes: Sequence[Keyframe], hurried: bool) -> FusedDepth:
        """Add the measurement to a tracked frame's maps. If `hurried`, no matching waits."""
        state = fused.state
        assert state
        if state.fault:  # a wrong lens makes parallax of a turn
            self._state = self._neighbour = None
            return fused
        if self._state and self._state.segment == state.segment:
            motion = state.world_from_camera.inverse() @ self._state.world_from_camera
            fused = replace(fused, keyframe=self._depth, now_from_keyframe=motion)
        if state.is_keyframe:
            measurement = fused.dense.measurement._replace(log_depth=fused.depth.log_depth)
            self._state, self._depth = state, fused.dense._replace(measurement=measurement)
            self._neighbour = best_neighbour(keyframes, state)
            if hurried and self._neighbour:
                self.match()
                return replace(fused, keyframe=self._depth, now_from_keyframe=None)
        return fused

    def match(self) -> None:
        """Match the keyframe with its neighbour, if that is still to do."""
        if self._neighbour and self._depth and self._state:
            self._depth = self._depth.matched(self.camera, self._neighbour, self._state)
            self._neighbour = None
