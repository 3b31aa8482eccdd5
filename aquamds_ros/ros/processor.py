"""From messages in to an Output: everything that the live node and offline replay share."""

import math
from collections import deque
from pathlib import Path
from typing import Any

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.result import Result
from aquamds_ros.io.calibration import camera_of, fitted_to, read_calibration
from aquamds_ros.pipeline import Pipeline
from aquamds_ros.ros import messages, sensors
from aquamds_ros.ros.tf_buffer import TfBuffer, seconds_of
from aquamds_ros.ros.topics import CLOUD, INFO, Output
from aquamds_ros.scale.measurements import Altitude, Measurement
from aquamds_ros.scale.tracker import Scale, ScaleTracker
from aquamds_ros.settings import Settings

TF = "tf2_msgs/msg/TFMessage"
# The node's inputs besides the image, with their types.
INPUTS = {
    "camera_info": INFO,
    "range": "sensor_msgs/msg/Range",
    "dvl": "marine_acoustic_msgs/msg/Dvl",
    "sparse_points": CLOUD,
    "/tf": TF,
    "/tf_static": TF,
}
SENSORS = {"range": "range", "dvl": "dvl", "sparse_points": "points"}  # topic: scale.source
ASSUMED = "assumed altitude"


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
        self.has_sensor = False
        self.needs_tf = False  # a sensor could not be placed
        self._transforms = TfBuffer()
        self._sensor_messages: deque[tuple[str, Any, float]] = deque(maxlen=32)
        self._last_stamp = self._last_arrival = self._time = -math.inf

    def add_message(self, topic: str, message: Any, arrival: float) -> None:
        """Take a message from one of INPUTS."""
        if topic == "camera_info":
            if not self.settings.camera.calibration_file:
                self._info = message
        elif INPUTS[topic] == TF:
            self._transforms.add(message, static=topic == "/tf_static")
        elif self.settings.scale.source in ("auto", SENSORS[topic]):
            self.has_sensor = True
            self._sensor_messages.append((topic, message, arrival))

    def process_image(
        self, rgb: Bytes, header: Any, arrival: float, full_resolution: bool
    ) -> Output:
        """Process a frame that came in a message."""
        stamp = seconds_of(header)
        # A camera that stamps nothing must not freeze time, or a scale would never go stale.
        stuck = stamp == self._last_stamp
        self._time = self._time + max(arrival - self._last_arrival, 0) if stuck else stamp
        self._last_stamp, self._last_arrival = stamp, arrival
        self._pass_measurements(header.frame_id, arrival)
        return self.process(rgb, self._time, full_resolution)

    def process(self, rgb: Bytes, time: float, full_resolution: bool) -> Output:
        camera = self._camera(size_of(rgb))
        self.scale = None
        result = self.pipeline(rgb, camera, full_resolution=full_resolution)
        if camera:
            self.scale = self._scale(result, camera, time)
        else:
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

    def _scale(self, result: Result, camera: Camera, time: float) -> Scale | None:
        settings = self.settings.scale
        self.tracker.timeout = settings.timeout
        if settings.source == "none":
            self.tracker.reset("scale.source is none")
            return None
        if settings.altitude and (
            settings.source == "altitude" or (settings.source == "auto" and not self.has_sensor)
        ):
            tilt = math.radians(settings.camera_tilt)
            altitude = Altitude(settings.altitude, (0, math.cos(tilt), math.sin(tilt)))
            self.tracker.add(altitude, ASSUMED, certain=True)
        return self.tracker.update(result, camera, time)

    def _pass_measurements(self, frame_id: str, now: float) -> None:
        while self._sensor_messages:
            topic, message, arrival = self._sensor_messages.popleft()
            if abs(now - arrival) > self.settings.scale.timeout:
                continue
            try:
                reading = self._measurement(topic, message, frame_id)
            except InputError as error:
                self.tracker.reject(str(error))
                continue
            lag = self.settings.range.lag if topic == "range" else 0.0
            self.tracker.add(reading, SENSORS[topic], seconds_of(message.header), lag)

    def _measurement(self, topic: str, message: Any, frame_id: str) -> Measurement:
        if topic == "sparse_points":
            return sensors.points_of(message, self._looked_up(topic, message, frame_id))
        mount = self.settings.range if topic == "range" else self.settings.dvl
        if any(mount.direction):
            pose = sensors.mount_of(mount.direction, mount.position, 0 if topic == "range" else 2)
        else:
            pose = self._looked_up(topic, message, frame_id)
        if topic == "range":
            return sensors.beam_of(message, pose)
        return sensors.altitude_of(message, pose, self.settings.dvl)

    def _looked_up(self, topic: str, message: Any, frame_id: str) -> Floats:
        source = message.header.frame_id
        # Two empty names say nothing of where a sensor is.
        pose = (
            self._transforms.look_up(frame_id, source, self._time)
            if source or topic == "sparse_points"
            else None
        )
        if pose is None:
            self.needs_tf = True
            fix = "" if topic == "sparse_points" else f"; publish one, or set {topic}.direction"
            raise InputError(f"no tf from {source!r} to {frame_id!r}{fix}")
        return pose
