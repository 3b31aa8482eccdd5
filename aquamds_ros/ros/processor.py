"""From messages in to an Output: everything that the live node and offline replay share."""

import math
from pathlib import Path
from typing import Any

from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.calibration import camera_of, fitted_to, read_calibration
from aquamds_ros.pipeline import Pipeline
from aquamds_ros.ros import messages
from aquamds_ros.ros.sensors import SENSOR_INPUTS, SensorInputs
from aquamds_ros.ros.sensors import TF as TF
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_ros.ros.topics import INFO, Output
from aquamds_ros.scale.tracker import Scale, ScaleTracker
from aquamds_ros.settings import Settings

INPUTS = {"camera_info": INFO, **SENSOR_INPUTS}  # the node's inputs besides the image


def open_pipeline(settings: Settings) -> Pipeline:
    return Pipeline(
        settings.model or None, settings.backend, settings.threads or None, settings.precision
    )


def header_of(message: Any) -> messages.MessageSpec:
    stamp = message.header.stamp
    return messages.header(stamp.sec * 10**9 + stamp.nanosec, message.header.frame_id)


class Processor:
    """For one camera, on one thread. `arrival` is in seconds on the receiver's clock."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        file = settings.camera.calibration_file
        self._info = read_calibration(Path(file)) if file else None
        self.pipeline = open_pipeline(settings)
        self.tracker = ScaleTracker()
        self.calibration_fault = ""
        self.scale: Scale | None = None
        self.sensors = SensorInputs()
        self._last_stamp = self._last_arrival = self._time = -math.inf

    @property
    def has_sensor(self) -> bool:
        return self.sensors.heard

    @property
    def needs_tf(self) -> bool:
        return self.sensors.needs_tf

    def add_message(self, topic: str, message: Any, arrival: float) -> None:
        """Take a message from one of INPUTS."""
        if topic == "camera_info":
            if not self.settings.camera.calibration_file:
                self._info = message
        else:
            self.sensors.add_message(topic, message, arrival)

    def process_image(
        self, rgb: Bytes, header: Any, arrival: float, full_resolution: bool
    ) -> Output:
        """Process a frame that came in a message."""
        stamp = seconds_of(header)
        # A camera that stamps nothing must not freeze time, or a scale would never go stale.
        stuck = stamp == self._last_stamp
        self._time = self._time + max(arrival - self._last_arrival, 0) if stuck else stamp
        self._last_stamp, self._last_arrival = stamp, arrival
        self.sensors.feed(self.tracker, self.settings, header.frame_id, self._time, arrival)
        return self._process(rgb, self._time, full_resolution)

    def process(self, rgb: Bytes, time: float, full_resolution: bool) -> Output:
        self.sensors.feed(self.tracker, self.settings, "", time, time)
        return self._process(rgb, time, full_resolution)

    def _process(self, rgb: Bytes, time: float, full_resolution: bool) -> Output:
        camera = self._camera(size_of(rgb))
        result = self.pipeline(rgb, camera, full_resolution=full_resolution)
        if camera:
            self.tracker.flat_seabed = True  # there is no visual odometry to remember the ground
            self.scale = self.tracker.update(result, camera, time)
        else:
            self.scale = None
            self.tracker.reset("the calibration was lost")
        return Output(rgb, result, camera, self.scale, self.settings.output)

    def _camera(self, size: Size) -> Camera | None:
        settings, self.calibration_fault = self.settings.camera, ""
        try:
            if self._info is None:
                raise InputError("no camera_info")
            calibrated = camera_of(self._info, settings.rectified)
            camera = fitted_to(calibrated, size)
        except InputError as error:
            if settings.field_of_view:
                return Camera.from_field_of_view(*size, settings.field_of_view)
            self.calibration_fault = (
                f"{error}, so no metric scale; calibrate, or set camera.field_of_view"
            )
            return None
        if calibrated.size != size:
            self.calibration_fault = (
                f"camera_info is for another size, {calibrated.width} x {calibrated.height}; "
                f"scaled to {size[0]} x {size[1]}"
            )
        return camera
