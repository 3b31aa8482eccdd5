"""Frames in; the enhanced image, depth, normals and confidence out."""

import math
from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Mask, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.errors import BackendError, InputError
from aquamds_ros.core.images import check_frame
from aquamds_ros.core.result import OPEN_WATER, Result
from aquamds_ros.depth.fusion import DepthFusion, FusedDepth
from aquamds_ros.depth.video_frame import NETWORK_PERIOD, Images, NetworkRun, VideoFrame, Viewpoint
from aquamds_ros.depth.video_result import VideoResult
from aquamds_ros.inference import temporal
from aquamds_ros.inference.backends import open_backend
from aquamds_ros.inference.enhancement import FULL, Enhancement
from aquamds_ros.inference.model import MAP_SIZE, SHIPPED_MODEL, Geometry, Restoration
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.odometry.fixed_pixels import FixedPixels
from aquamds_ros.odometry.odometry import Odometry
from aquamds_ros.scale.measurements import Measurement
from aquamds_ros.scale.tracker import ScaleTracker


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

        `intrinsics` is (fx, fy, cx, cy) or a Camera; only the normals depend on it. Without
        `full_resolution`, the enhanced image has the maps' size, which saves time.
        """
        check_frame(rgb)
        rays = _camera(rgb, intrinsics).rays(MAP_SIZE)
        enhanced, maps = self.backend(rgb, rays, full_resolution, enhancement)
        _check_finite(self.backend, maps)
        maps.depth[maps.open_water > OPEN_WATER] = np.inf
        return Result(enhanced, maps.depth, maps.normals, maps.confidence, maps.open_water)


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
        self._odometry: Odometry | None = None
        self._last: VideoFrame | None = None
        self._compared: Viewpoint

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
        self._last = None
        self.scale_filter.reset("the video was restarted")

    def __call__(self, rgb: Bytes, seconds: float) -> VideoResult:
        """Process an H x W x 3 uint8 RGB frame. Leave it unchanged while you read the result."""
        check_frame(rgb)
        if not math.isfinite(seconds):
            raise InputError(f"a frame's time must be finite, not {seconds}")
        camera = self.camera.resized(size_of(rgb)) if self.camera else None
        odometry = self._odometry_for(_camera(rgb, camera), seconds)
        last, self._last = self._last, None  # so that a frame that fails leaves nothing half done
        images = Images(rgb, seconds)
        infer = cache(lambda: self._infer(images, odometry.camera))

        due = last is None or self._network_is_due(images, last)
        state = odometry.update(
            images.tracking, seconds, lambda: infer()[2], self._scene(), thorough=due
        )
        here = Viewpoint(images, state)
        if last is None or due or infer.cache_info().currsize or not last.reaches(here):
            run = self._refresh(here, last, *infer())
        else:
            run = last.run
            self._fusion.match_next()
        self._last = VideoFrame(here, last.viewpoint if last else None, run)

        result = self._result(rgb, camera, self._last)
        self._find_scale(result)
        return result

    def _odometry_for(self, camera: Camera, time: float) -> Odometry:
        """A fresh one, if the frame cannot follow the last."""
        odometry, last = self._odometry, self._last
        if not (odometry and last and odometry.camera == camera and time >= last.time):
            odometry = self._odometry = Odometry(camera, after=odometry)
            self._fusion, self._fixed_pixels = DepthFusion(camera), FixedPixels()
            self._last = None
        return odometry

    @staticmethod
    def _network_is_due(images: Images, last: VideoFrame) -> bool:
        """If the view has changed, or the next frame would come too late."""
        seen, next_time = last.run.viewpoint.images, 2 * images.time - last.time
        stalled = images.time == last.time
        return stalled or next_time - seen.time > NETWORK_PERIOD or images.differs_from(seen)

    def _infer(self, images: Images, camera: Camera) -> tuple[Restoration, Geometry, DepthMap]:
        restoration, maps = self.backend.infer(images.small, camera.rays(MAP_SIZE))
        _check_finite(self.backend, maps)
        return (
            restoration,
            maps,
            DepthMap.from_network(maps.depth, maps.confidence, maps.open_water),
        )

    def _refresh(
        self,
        here: Viewpoint,
        last: VideoFrame | None,
        restoration: Restoration,
        maps: Geometry,
        prior: DepthMap,
    ) -> NetworkRun:
        """Take in a run of the network: fuse its depth, steady its colours, look for overlays."""
        assert self._odometry
        camera, images, state = self._odometry.camera, here.images, here.state
        run = NetworkRun(here, camera, prior, restoration)
        if last and not images.differs_from(last.viewpoint.images):
            old = last.run.restoration
            old = temporal.carried_colours(old, last.run.warp(last.run.viewpoint, here))
            steady = temporal.steadied(
                restoration, old, images.time - last.run.viewpoint.images.time
            )
            run = NetworkRun(here, camera, prior, steady)

        if self._fixed_pixels.is_due(images.time, bool(state and state.is_keyframe)):
            self._fixed_pixels.update(
                cv2.resize(images.grey, MAP_SIZE),
                images.time,
                run.warp(self._compared, here) if last else None,
            )
            self._compared = here

        self._fused = FusedDepth(camera, maps, prior)
        if state and self._odometry.window and self.camera and self.motion:
            # The frames before the next run share the matching, if there will be any.
            hurried = last is None or 2 * (images.time - last.time) > NETWORK_PERIOD
            keyframes = self._odometry.window.keyframes
            self._fused = self._fusion.update(
                maps, prior, images.tracking, state, keyframes, hurried
            )
        return run

    def _fixed(self) -> Mask | None:
        found, given = self._fixed_pixels.mask, self._masked
        return given if found is None else found if given is None else found | given

    def _scene(self) -> Mask | None:
        fixed = self._fixed()
        return None if fixed is None else ~fixed

    def _result(self, rgb: Bytes, camera: Camera | None, frame: VideoFrame) -> VideoResult:
        assert self._odometry
        state, status = frame.viewpoint.state, self._odometry.status
        if not (camera and self.motion):
            state, status = None, "motion is off" if camera else "no calibration"
        backend, fixed = self.backend, self._fixed()
        enhancement = Enhancement(self.strength, self.remove_snow, fixed)

        def enhance(image: Bytes) -> Bytes:
            restoration = enhancement.adjust(frame.restoration)
            return enhancement.unmask(image, backend.restore(image, restoration))

        small = frame.viewpoint.images.small
        return VideoResult(
            rgb,
            frame.time,
            camera,
            state,
            status,
            small,
            enhance,
            self._fused,
            lambda: frame.warp,
            fixed,
        )

    def _find_scale(self, result: VideoResult) -> None:
        if result.camera is None:
            self.scale_filter.reset("the calibration was lost")
            return
        if result.odometry and result.odometry.fault:
            self.scale_filter.contradict(result.odometry.fault)
        result.scale = self.scale_filter.update(result, result.camera, result.time, result.odometry)


def _check_finite(backend: Backend, maps: Geometry) -> None:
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
