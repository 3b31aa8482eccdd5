"""From messages in to an Output: everything that the live node and offline replay share."""

import math
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.pose import Pose
from aquamds_ros.depth.scan import levelling
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.io.calibration import camera_of, fitted_to, read_calibration
from aquamds_ros.io.masks import read_mask
from aquamds_ros.pipeline import Pipeline, VideoPipeline
from aquamds_ros.ros.output import Output
from aquamds_ros.ros.sensors import SENSOR_INPUTS, SensorInputs
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_ros.ros.topics import COLOUR_GROUPS, GROUPS, INFO
from aquamds_ros.settings import Settings

INPUTS = {"camera_info": INFO, **SENSOR_INPUTS}  # besides the camera's, with their types
_SAME_SHAPE = 0.02  # the most by which a mask's proportions may differ from the frame's


def open_backend(settings: Settings) -> Backend:
    return Pipeline(
        settings.model or None, settings.backend, settings.threads or None, settings.precision
    ).backend


class Processor:
    """For one camera, on one thread. `arrival` is in seconds on the receiver's clock.

    `settings` and `groups` may be replaced between frames. Other threads may read `latest`.
    """

    def __init__(self, settings: Settings, backend: Backend | None = None) -> None:
        self.settings, camera = settings, settings.camera
        self.groups: Set[str] = set(GROUPS) - {"scan"}  # of the topics that will be asked for
        self.latest: Output | None = None
        self.missing_tf: list[str] = []  # what the last frame's outputs lacked
        file = camera.calibration_file
        self._info = read_calibration(Path(file)) if file else None
        self._mask = read_mask(Path(camera.mask_file)) if camera.mask_file else None
        self.video = VideoPipeline(None, backend=backend or open_backend(settings), mask=self._mask)
        self.sensors = SensorInputs()
        self._outputs_need_tf = False
        self._last_stamp = self._last_arrival = self._time = self._compressed_due = -math.inf

    @property
    def backend(self) -> Backend:
        return self.video.backend

    @property
    def needs_tf(self) -> bool:
        """Whether /tf_static has proved not to be enough."""
        return self.sensors.needs_tf or self._outputs_need_tf

    @property
    def wants_geometry(self) -> bool:
        return not self.groups <= COLOUR_GROUPS

    def add_message(self, topic: str, message: Any, arrival: float) -> None:
        """Take a message from one of INPUTS."""
        if topic != "camera_info":
            self.sensors.add_message(topic, message, arrival)
        elif not self.settings.camera.calibration_file:
            self._info = message

    def process_image(self, rgb: Bytes, header: Any, arrival: float) -> Output:
        """Process a frame that came in a message."""
        stamp = seconds_of(header)
        # A camera that stamps nothing must not freeze time, or a scale would never go stale.
        stuck = stamp == self._last_stamp
        self._time = self._time + max(arrival - self._last_arrival, 0) if stuck else stamp
        self._last_stamp, self._last_arrival = stamp, arrival
        return self._process(rgb, self._time, header.frame_id, arrival)

    def process(self, rgb: Bytes, time: float, still: bool = False) -> Output:
        """Process a frame from a file. A still owes nothing to the frames before it."""
        if still:
            self.video.reset()
            self.video.scale_filter.reset("each image stands alone")
            self._compressed_due = -math.inf
        return self._process(rgb, time, "", time, still)

    def _process(
        self, rgb: Bytes, time: float, frame_id: str, arrival: float, still: bool = False
    ) -> Output:
        settings, video = self.settings, self.video
        video.camera, calibration_fault = self._camera(size_of(rgb))
        video.motion = settings.motion.enabled and self.wants_geometry and not still
        video.strength, video.remove_snow = settings.enhance.strength, settings.enhance.remove_snow
        if self.wants_geometry:
            self.sensors.feed(video.scale_filter, settings, frame_id, time, arrival)
        result = video(rgb, time)
        reason = video.scale_filter.reason if video.camera else calibration_fault
        warnings = calibration_fault, self._mask_fault(size_of(rgb))
        self.latest = Output(
            result,
            settings,
            "" if result.scale else reason,
            tuple(filter(None, warnings)),
            *self._placements(frame_id, time),
            compressed_due=self._compressed_is_due(time),
            full_resolution="enhanced" in self.groups,
        )
        return self.latest

    def _camera(self, size: Size) -> tuple[Camera | None, str]:
        """The frame's camera, and what is wrong with its calibration."""
        settings = self.settings.camera
        try:
            if self._info is None:
                raise InputError("no camera_info")
            calibrated = camera_of(self._info, settings.rectified)
            camera = fitted_to(calibrated, size)
        except InputError as error:
            if settings.field_of_view:
                return Camera.from_field_of_view(*size, settings.field_of_view), ""
            return None, f"{error}, so no metric scale; calibrate, or set camera.field_of_view"
        if calibrated.size == size:
            return camera, ""
        return camera, (
            f"camera_info is for another size, {calibrated.width} x {calibrated.height}; "
            f"scaled to {size[0]} x {size[1]}"
        )

    def _mask_fault(self, size: Size) -> str:
        width, height = size if self._mask is None else size_of(self._mask)
        if math.isclose(width * size[1], height * size[0], rel_tol=_SAME_SHAPE):
            return ""
        return f"the mask is {width} x {height}, and is stretched to {size[0]} x {size[1]}"

    def _placements(self, frame_id: str, time: float) -> tuple[Pose | None, Pose | None]:
        """Output's `level_from_camera` and `camera_from_child`, where they are wanted."""
        missing = []

        def look_up(target: str, source: str, setting: str) -> Pose | None:
            pose = self.sensors.transforms.look_up(target, source, time)
            if pose is None:
                missing.append(
                    f"no tf from {source!r} to {target!r}; publish one, or set {setting}"
                )
            return pose

        scan, level, child = self.settings.scan, None, None
        if "scan" in self.groups:
            level = look_up(scan.frame, frame_id, "scan.frame")
            if level and scan.level_frame:
                lean = look_up(scan.frame, scan.level_frame, "scan.level_frame")
                level = levelling(lean.rotate(np.eye(3)[2])) @ level if lean else None
        if "tf" in self.groups:
            child = look_up(frame_id, self.settings.output.tf_frame, "output.tf_frame")
        self.missing_tf = missing
        self._outputs_need_tf |= bool(missing)
        return level, child

    def _compressed_is_due(self, time: float) -> bool:
        rate = self.settings.output.compressed_rate
        period = 1 / rate if rate else 0
        if not self._compressed_due - 2 * period <= time <= self._compressed_due + period:
            self._compressed_due = time  # after a pause, or a jump in time
        due = time >= self._compressed_due - 0.1 * period  # stamps jitter
        self._compressed_due += period * due
        return due
