"""Frames in; the enhanced image, depth, normals and confidence out."""

import math
from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.errors import BackendError, InputError
from aquamds_ros.core.images import check_frame
from aquamds_ros.core.result import OPEN_WATER, Result
from aquamds_ros.depth.fusion import DepthFusion, FusedDepth
from aquamds_ros.depth.video_frame import Images, NetworkRun, VideoFrame
from aquamds_ros.depth.video_result import VideoResult
from aquamds_ros.inference.backends import open_backend
from aquamds_ros.inference.enhancement import FULL, Enhancement
from aquamds_ros.inference.model import MAP_SIZE, SHIPPED_MODEL, Geometry, Restoration
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.odometry.fixed_pixels import FixedPixels
from aquamds_ros.odometry.odometry import Odometry
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale.measurements import Measurement
from aquamds_ros.scale.tracker import ScaleTracker

# The network takes text or a gripper for a near surface, and blurs that into the scene round it.
_HALO, _HALO_STD = np.ones((9, 9), np.uint8), 0.3


class Pipeline:
    """Runs a model on frames. A call depends on no earlier call."""

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        backend: str | Backend = "auto",
        threads: int | None = None,
        precision: str = "fp16",
    ) -> None:
        if threads is not None:
            if threads < 1:
                raise InputError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)  # OpenCV has one pool for the whole process
        if isinstance(backend, str):
            backend = open_backend(backend, Path(model or SHIPPED_MODEL), threads, precision)
        self.backend = backend

    def __call__(
        self,
        rgb: Bytes,
        intrinsics: Sequence[float] | Camera | None = None,
        *,
        full_resolution: bool = True,
        enhancement: Enhancement = FULL,
    ) -> Result:
        """Process an H x W x 3 uint8 RGB frame.

        `intrinsics` is (fx, fy, cx, cy) or a Camera; give it if it is known. Without
        `full_resolution`, the enhanced image has the maps' size, which saves time.
        """
        check_frame(rgb)
        rays = _camera(rgb, intrinsics).rays(MAP_SIZE)
        enhanced, maps = self.backend(rgb, rays, full_resolution, enhancement)
        _check_finite(self.backend, maps)
        maps.depth[maps.open_water > OPEN_WATER] = np.inf
        return Result(enhanced, maps.depth, maps.normals, maps.confidence, maps.open_water)


class _Inferred(NamedTuple):
    restoration: Restoration
    maps: Geometry
    prior: DepthMap


class VideoPipeline:
    """Measures depth from the motion of one camera, with the network as its prior.

    `camera`, `mask`, `motion`, `strength` and `remove_snow` may be set between frames. With no
    `camera`, or without `motion`, depth is the network's, and there is no pose.
    """

    def __init__(
        self,
        camera: Camera | None = None,
        model: str | PathLike[str] | None = None,
        backend: str | Backend = "auto",
        threads: int | None = None,
        precision: str = "fp16",
        *,
        mask: Mask | None = None,
        motion: bool = True,
    ) -> None:
        self.backend = Pipeline(model, backend, threads, precision).backend
        self.camera, self.mask, self.motion = camera, mask, motion
        self.strength, self.remove_snow = 1.0, True
        self.scale_filter = ScaleTracker()
        self._odometry = Odometry(camera or Camera.from_field_of_view(*MAP_SIZE))
        self._run: NetworkRun | None = None  # the last one; None before a video's first frame
        self._time = -math.inf
        self._fused: FusedDepth  # the maps of that run

    @property
    def mask(self) -> Mask | None:
        """True or nonzero where the image is the scene. It covers the frame, at any size."""
        return self._mask

    @mask.setter
    def mask(self, mask: Mask | None) -> None:
        if mask is not None and (np.ndim(mask) != 2 or not np.size(mask)):
            raise InputError(f"a mask must be h x w, not {np.shape(mask)}")
        self._mask, self._masked = mask, None
        if mask is not None:
            outside = (np.asarray(mask) == 0).astype(np.float32)
            self._masked = cv2.resize(outside, MAP_SIZE, interpolation=cv2.INTER_AREA) > 0

    def add(self, measurement: Measurement, *args: Any, **options: Any) -> None:
        """Queue a measurement of scale for the next frame, as `ScaleTracker.add` does."""
        self.scale_filter.add(measurement, *args, **options)

    def reset(self) -> None:
        """Take the next frame as unrelated to those before."""
        self._run = None
        self.scale_filter.reset("the video was restarted")

    def __call__(self, rgb: Bytes, seconds: float) -> VideoResult:
        """Process an H x W x 3 uint8 RGB frame. Leave it unchanged while you read the result."""
        check_frame(rgb)
        if not math.isfinite(seconds):
            raise InputError(f"a frame's time must be finite, not {seconds}")
        camera = self.camera.resized(size_of(rgb)) if self.camera else None
        images = self._begin(rgb, _camera(rgb, camera), seconds)
        run, self._run = self._run, None  # so that a frame that fails leaves nothing half done
        infer = cache(lambda: self._infer(images))

        due = run is None or images.outdates(run.images)
        state = self._odometry.update(
            images.tracking, seconds, lambda: infer().prior, self._scene, thorough=due
        )
        if run is None or due or infer.cache_info().currsize or not self._can_carry(run, state):
            restoration, maps, prior = infer()
            frame = VideoFrame(images, state, run, restoration)
            run = NetworkRun(
                images, state, self._odometry.camera, prior, restoration, frame.colours
            )
            self._find_fixed_pixels(run)
            self._fused = self._fuse(run, maps)
        else:
            frame = VideoFrame(images, state, run)
            self._fusion.match()
        self._run, self._time = run, seconds

        result = self._result(rgb, camera, frame)
        self._find_scale(result)
        return result

    def _begin(self, rgb: Bytes, camera: Camera, time: float) -> Images:
        """Start afresh if the frame cannot follow the last."""
        if self._run is None or self._odometry.camera != camera or time < self._time:
            self._odometry = Odometry(camera, after=self._odometry)
            self._fusion, self._fixed_pixels = DepthFusion(camera), FixedPixels()
            self._compared: NetworkRun | None = None
            self._run, self._time = None, time
        return Images(rgb, time, time - self._time)

    def _infer(self, images: Images) -> _Inferred:
        restoration, maps = self.backend.infer(images.small, self._odometry.camera.rays(MAP_SIZE))
        _check_finite(self.backend, (*maps, restoration.mix, restoration.gain, restoration.offset))
        prior = DepthMap.from_network(maps.depth, maps.confidence, maps.open_water)
        if (fixed := self._fixed) is not None:
            near = cv2.dilate(fixed.view(np.uint8), _HALO)
            np.maximum(prior.std, near * np.float32(_HALO_STD), out=prior.std)
        return _Inferred(restoration, maps, prior)

    def _find_fixed_pixels(self, run: NetworkRun) -> None:
        if self._fixed_pixels.is_due(run.images.time, bool(run.state and run.state.is_keyframe)):
            warp = self._compared.warp_to(run.state) if self._compared else None
            self._fixed_pixels.update(cv2.resize(run.images.grey, MAP_SIZE), run.images.time, warp)
            self._compared = run

    def _fuse(self, run: NetworkRun, maps: Geometry) -> FusedDepth:
        state, window = self._published(run.state), self._odometry.window
        fused = FusedDepth(run.camera, maps, run.prior, run.images.tracking, state)
        if state and window:
            return self._fusion.update(fused, window.keyframes, hurried=run.images.is_slow)
        return fused

    def _published(self, state: OdometryState | None) -> OdometryState | None:
        """With a guessed lens, the odometry serves only to carry the network's maps."""
        return state if self.camera and self.motion else None

    def _can_carry(self, run: NetworkRun, state: OdometryState | None) -> bool:
        """Not across a loss or a recovery, where the unit of depth changes."""
        same_unit = bool(self._published(state)) == bool(self._fused.state)
        return same_unit and bool(state) == bool(run.state)

    @property
    def _fixed(self) -> Mask | None:
        found, given = self._fixed_pixels.mask, self._masked
        return given if found is None else found if given is None else found | given

    @property
    def _scene(self) -> Mask | None:
        return None if (fixed := self._fixed) is None else ~fixed

    def _result(self, rgb: Bytes, camera: Camera | None, frame: VideoFrame) -> VideoResult:
        state, status = self._published(frame.state), self._odometry.status
        if not (camera and self.motion):
            status = "motion is off" if camera else "no calibration"
        enhancement = Enhancement(self.strength, self.remove_snow, self._fixed)
        return VideoResult(
            rgb,
            frame.images.time,
            camera,
            state,
            status,
            frame,
            self._fused,
            self.backend,
            enhancement,
        )

    def _find_scale(self, result: VideoResult) -> None:
        if result.camera is None:
            self.scale_filter.reset("the calibration was lost")
            return
        if result.odometry and result.odometry.fault:
            self.scale_filter.contradict(result.odometry.fault)
        result.scale = self.scale_filter.update(result, result.camera, result.time, result.odometry)


def _check_finite(backend: Backend, maps: Sequence[Floats]) -> None:
    if not all(np.isfinite(values).all() for values in maps):
        raise BackendError(f"the {backend.name} back end returned NaN or infinity")


def _camera(rgb: Bytes, intrinsics: Sequence[float] | Camera | None) -> Camera:
    if isinstance(intrinsics, Camera):
        return intrinsics
    if intrinsics is None:
        return Camera.from_field_of_view(*size_of(rgb))
    if np.shape(intrinsics) != (4,):
        raise InputError(f"intrinsics must be (fx, fy, cx, cy), not shape {np.shape(intrinsics)}")
    fx, fy, cx, cy = map(float, intrinsics)
    return Camera(*size_of(rgb), fx, fy, cx, cy)
