"""Depth as dense matching measures it, kept from keyframe to keyframe."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.warp import Warp
from aquamds_ros.depth.stereo import match
from aquamds_ros.odometry.images import GREY
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.odometry.window import LEAST_BASELINE, Keyframe

_BASELINE = 0.09  # to the neighbour that is matched, as a share of the scene's depth
_AGEING = 1.2  # the factor on a measurement's std each time it is carried
_MISMATCH = 30  # mean levels of the tracking image, past which something has moved
_WINDOW = 7, 7
_FLOW_SIZE = 128, 96


class KeyframeDepth(NamedTuple):
    """What has been measured of one view."""

    image: Bytes  # the tracking image
    measurement: DepthMap  # with the best guess in its holes, so that it can be warped
    changed: Mask  # since the keyframe before, in a way that the camera's motion does not explain

    def seen_from(self, camera: Camera, image: Bytes, now_from_keyframe: Pose) -> "KeyframeDepth":
        """The measurement in another view, but not where that shows something else, as a fish."""
        log_depth, std = self.measurement
        size = size_of(log_depth)
        warp = Warp(camera, cv2.resize(log_depth, _FLOW_SIZE), now_from_keyframe)
        then, now, shown = (
            warp(cv2.resize(self.image, size)),
            cv2.resize(image, size),
            warp.shown(size),
        )
        change = cv2.blur(cv2.absdiff(then, now), _WINDOW)
        texture = cv2.blur(cv2.absdiff(then, np.full_like(then, GREY)), _WINDOW)
        std = warp(std, cv2.INTER_NEAREST) * np.float32(_AGEING)
        std[~shown | (change >= texture)] = np.inf
        changed = shown & (change > texture) & (change > _MISMATCH)
        return KeyframeDepth(image, DepthMap(warp.log_depth(log_depth), std), changed)

    def matched(self, camera: Camera, neighbour: Keyframe, state: OdometryState) -> "KeyframeDepth":
        """With what a neighbour adds. `state` is this view's."""
        so_far, motion = self.measurement, neighbour.camera_from_world @ state.world_from_camera
        guess = DepthMap(cv2.GaussianBlur(so_far.log_depth, (5, 5), 0), so_far.std)
        found = match(camera, self.image, neighbour.image, motion, guess, state.reprojection_error)
        return self._replace(measurement=so_far.merged(found))


def best_neighbour(keyframes: Sequence[Keyframe], state: OdometryState) -> Keyframe | None:
    moves = [(one.camera_from_world @ state.world_from_camera).translation for one in keyframes]
    baselines = np.linalg.norm(moves, axis=1) / state.scene_depth
    if baselines.max() < LEAST_BASELINE:
        return None
    return keyframes[int(np.abs(np.log(baselines / _BASELINE + 1e-9)).argmin())]
