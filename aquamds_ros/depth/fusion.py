"""Depth as motion measures it, kept from keyframe to keyframe and fused with the network's."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.warp import Warp
from aquamds_ros.depth.completion import complete, from_points
from aquamds_ros.depth.normals import blend_normals
from aquamds_ros.depth.stereo import match
from aquamds_ros.inference.model import Geometry
from aquamds_ros.odometry.images import GREY
from aquamds_ros.odometry.state import OdometryState, Tracks
from aquamds_ros.odometry.window import Keyframe

MEASURED = 0.08  # a measurement's std, below which it outranks the network's open water
_BASELINES = 0.05, 0.14  # to the neighbours that are matched, as shares of the scene's depth
_LEAST_BASELINE = 0.025  # below it, the poses' own error passes for parallax
_AGEING = 1.2  # the factor on a measurement's std each time it is carried
_RIM = np.ones((11, 11), np.uint8)  # how far a matching window carries an outline's depth
_EDGE = 0.12  # a step in the prior's log depth that is an outline
_CROWD = 21, 21
_WATER_STD = 0.3  # of a point in open water, however well it was triangulated
_NOISE_SHARE = 0.3  # of the reprojection error, that shifts a dense match, in the map's pixels
_FLOW_SIZE = 128, 96


@dataclass(frozen=True, eq=False)
class KeyframeDepth:
    """What has been measured of one keyframe's view."""

    image: Bytes
    measurement: DepthMap  # with the best guess in its holes, so that it can be warped

    def seen_from(self, camera: Camera, image: Bytes, now_from_keyframe: Pose) -> DepthMap:
        """The measurement in another view, but not where that shows something else, as a fish."""
        log_depth, std = self.measurement
        size = size_of(log_depth)
        warp = Warp(camera, cv2.resize(log_depth, _FLOW_SIZE), now_from_keyframe)
        then, now = warp(cv2.resize(self.image, size)), cv2.resize(image, size)
        change = cv2.blur(cv2.absdiff(then, now), (7, 7))
        texture = cv2.blur(cv2.absdiff(then, GREY), (7, 7))  # type: ignore[call-overload]
        same = warp.shown(size) & (change < texture)
        std = np.where(same, warp(std, cv2.INTER_NEAREST) * np.float32(_AGEING), np.float32("inf"))
        return DepthMap(warp.log_depth(log_depth), std)


@dataclass(frozen=True, eq=False)
class FusedDepth:
    """The maps of a frame that the network has seen. Each is worked out when it is first read."""

    camera: Camera
    network: Geometry
    prior: DepthMap
    image: Bytes | None = None
    tracks: Tracks | None = None  # with none, the maps are the network's
    keyframe: KeyframeDepth | None = None
    now_from_keyframe: Pose = Pose()  # noqa: RUF009 (frozen)

    @cached_property
    def dense(self) -> DepthMap | None:
        if self.keyframe is None or self.image is None:
            return None
        log_depth, std = self.keyframe.seen_from(self.camera, self.image, self.now_from_keyframe)
        # A window that holds an object's outline gives the object's depth to what lies behind it.
        behind = self.prior.log_depth - cv2.erode(self.prior.log_depth, _RIM)
        std = np.maximum(std, behind - _EDGE)
        # In open water, only an area of matches is a surface; lone ones are marine snow.
        crowd = cv2.blur((std < MEASURED).astype(np.float32), _CROWD)
        std[crowd < self.network.open_water / 2] = np.inf
        return DepthMap(log_depth, std)

    @cached_property
    def depth(self) -> DepthMap:
        if self.tracks is None:
            return self.prior
        _, *points = self.tracks
        sparse = from_points(size_of(self.prior.std), self.camera, *points)
        doubt = self.network.open_water * np.float32(_WATER_STD)
        sparse = DepthMap(sparse.log_depth, np.maximum(sparse.std, doubt))
        return complete(self.prior, self.dense.merged(sparse) if self.dense else sparse)

    @cached_property
    def measured(self) -> Mask:
        """Where dense matching has found a surface, with its small gaps closed."""
        if self.dense is None:
            return np.zeros(self.prior.std.shape, bool)
        found = cv2.medianBlur((self.dense.std < MEASURED).view(np.uint8), 5)
        return cv2.morphologyEx(found, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)).view(bool)

    @cached_property
    def open_water(self) -> Floats:
        return self.network.open_water * ~self.measured

    @cached_property
    def normals(self) -> Floats:
        if not self.measured.any():
            return self.network.normals
        share = cv2.blur(self.measured.astype(np.float32), (9, 9))
        return blend_normals(self.camera, self.depth.log_depth, self.network.normals, share)


class DepthFusion:
    """A keyframe's matching with its neighbours is queued, so that later frames share the work."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._segment = 0
        self._keyframe: Keyframe | None = None
        self._depth: KeyframeDepth | None = None
        self._neighbours: deque[Keyframe] = deque()

    def update(
        self,
        network: Geometry,
        prior: DepthMap,
        image: Bytes,
        state: OdometryState,
        keyframes: Sequence[Keyframe],
        hurried: bool,
    ) -> FusedDepth:
        """Take a frame that the network has seen. If `hurried`, no matching is left for later."""
        fused = self._fuse(network, prior, image, state)
        if state.is_keyframe:
            self._add_keyframe(fused, state, keyframes)
        if hurried and self._neighbours:
            while self._neighbours:
                self.match_next()
            fused = self._fuse(network, prior, image, state)
        return fused

    def _fuse(
        self, network: Geometry, prior: DepthMap, image: Bytes, state: OdometryState
    ) -> FusedDepth:
        if self._keyframe is None or state.segment != self._segment:
            return FusedDepth(self.camera, network, prior, image, state.tracks)
        now_from_keyframe = (self._keyframe.camera_from_world @ state.world_from_camera).inverse()
        return FusedDepth(
            self.camera, network, prior, image, state.tracks, self._depth, now_from_keyframe
        )

    def _add_keyframe(
        self, fused: FusedDepth, state: OdometryState, keyframes: Sequence[Keyframe]
    ) -> None:
        """`fused` and `state` are those of the last of `keyframes`."""
        *earlier, self._keyframe = keyframes
        self._segment, self._noise = state.segment, _NOISE_SHARE * state.reprojection_error
        std = fused.dense.std if fused.dense else np.full_like(fused.depth.std, np.inf)
        self._depth = KeyframeDepth(self._keyframe.image, DepthMap(fused.depth.log_depth, std))
        moves = [(one.camera_from_world @ state.world_from_camera).translation for one in earlier]
        baselines = np.linalg.norm(np.reshape(moves, (-1, 3)), axis=1) / state.scene_depth
        self._neighbours.clear()
        for wanted in _BASELINES:
            if (baselines > _LEAST_BASELINE).any():
                best = np.abs(np.log(baselines / wanted + 1e-9)).argmin()
                self._neighbours.append(earlier[best])
                baselines[best] = 0

    def match_next(self) -> None:
        """Match the keyframe with one more neighbour, if any is left."""
        if not self._neighbours:
            return
        assert self._keyframe and self._depth
        neighbour, so_far = self._neighbours.popleft(), self._depth.measurement
        motion = neighbour.camera_from_world @ self._keyframe.camera_from_world.inverse()
        guess = DepthMap(cv2.GaussianBlur(so_far.log_depth, (5, 5), 0), so_far.std)
        found = match(
            self.camera, self._keyframe.image, neighbour.image, motion, guess, self._noise
        )
        self._depth = KeyframeDepth(self._keyframe.image, so_far.merged(found))
