"""From the vehicle's sensor and tf messages to the scale tracker."""

import math
from collections import deque
from typing import Any, NamedTuple

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.pose import Pose
from aquamds_ros.ros.sensor_clock import SensorClock
from aquamds_ros.ros.sensor_kinds import SENSORS, Sensor
from aquamds_ros.ros.tf_buffer import TfBuffer, seconds_of
from aquamds_ros.scale.measurements import Altitude
from aquamds_ros.scale.tracker import ScaleTracker
from aquamds_ros.settings import Settings

TF = "tf2_msgs/msg/TFMessage"
SENSOR_INPUTS = {kind.topic: kind.message_type for kind in SENSORS} | {"/tf": TF, "/tf_static": TF}
ASSUMED = "assumed altitude"
_LEAST_INTERVAL = 0.04  # seconds between messages that are used; odometry can come at 200 Hz
_OLDEST = 10.0  # seconds from a message's arrival to the frame that takes it
_TF_PATIENCE = 0.5  # seconds that a message waits for its transform


class _Dated(NamedTuple):
    message: Any
    time: float  # of measuring, on the frames' clock
    arrival: float  # on the receiver's


class _Input:
    """One sensor's messages, between their arrival and the next frame."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor, self.clock = sensor, SensorClock(sensor.topic)
        self.arrived: deque[tuple[Any, float]] = deque(maxlen=1024)
        self.dated: deque[_Dated] = deque(maxlen=256)
        self.last_time = -math.inf


class SensorInputs:
    """`add_message` takes messages as they come, and `feed` hands them on before each frame."""

    def __init__(self) -> None:
        self.transforms = TfBuffer()
        self.heard = False  # a sensor that `scale.source` allows has spoken
        self.needs_tf = False  # a sensor could not be placed
        self._inputs = {kind.topic: _Input(kind()) for kind in SENSORS}
        self._choice: object = None  # what decided the last frame's measurements

    def add_message(self, topic: str, message: Any, arrival: float) -> None:
        """`topic` is one of SENSOR_INPUTS. `arrival` is in seconds on the receiver's clock."""
        if topic in self._inputs:
            self._inputs[topic].arrived.append((message, arrival))
        else:
            self.transforms.add(message, static=topic == "/tf_static")

    def feed(
        self, tracker: ScaleTracker, settings: Settings, frame_id: str, time: float, arrival: float
    ) -> None:
        """For the frame that has this optical frame, time and arrival."""
        scale = settings.scale
        tracker.timeout, tracker.flat_seabed = scale.timeout, scale.flat_seabed
        for one in self._inputs.values():
            if scale.source not in ("auto", one.sensor.source):
                one.arrived.clear()
                one.dated.clear()
            self.heard |= bool(one.arrived)
        assumed = scale.source == "altitude" or (scale.source == "auto" and not self.heard)
        assumed &= scale.altitude > 0
        choice = scale.source, assumed, settings.range, settings.dvl, settings.odometry
        if self._choice not in (None, choice):
            tracker.reset("the source of the scale has changed")
        self._choice = choice
        if scale.source == "none":
            tracker.reject("scale.source is none")
        if assumed:
            tilt = math.radians(scale.camera_tilt)
            down = 0, math.cos(tilt), math.sin(tilt)
            tracker.add(Altitude(scale.altitude, down), ASSUMED, certain=True)
        for one in self._inputs.values():
            self._date(one, tracker, time, arrival)
            self._hand_on(one, tracker, settings, frame_id, arrival)

    def _date(self, one: _Input, tracker: ScaleTracker, time: float, now: float) -> None:
        while one.arrived:
            message, arrival = one.arrived.popleft()
            if abs(now - arrival) > _OLDEST:
                continue
            stamp, value = seconds_of(message.header), one.sensor.value(message)
            try:
                measured = one.clock.date(stamp, time + (arrival - now), value)
            except InputError as error:
                tracker.reject(str(error))
                continue
            if abs(measured - one.last_time) >= _LEAST_INTERVAL:
                one.last_time = measured
                one.dated.append(_Dated(message, measured, arrival))

    def _hand_on(
        self, one: _Input, tracker: ScaleTracker, settings: Settings, frame_id: str, now: float
    ) -> None:
        sensor, lag = one.sensor, one.sensor.lag(settings)
        while one.dated:
            message, time, arrival = one.dated[0]
            mount = sensor.mount(settings) or self._look_up(sensor, message, frame_id, time - lag)
            if mount is None:
                self.needs_tf = True
                why = f"no tf from {sensor.frame(message)!r} to {frame_id!r}"
                fix = f"; publish one, or set {sensor.topic}.direction"
                tracker.reject(why + fix if sensor.placed_by_parameters else why)
                if abs(now - arrival) < _TF_PATIENCE:
                    return
            else:
                try:
                    for measurement in sensor.measure(message, mount, settings):
                        tracker.add(measurement, sensor.source, time, lag)
                except InputError as error:
                    tracker.reject(str(error))
            one.dated.popleft()

    def _look_up(self, sensor: Sensor, message: Any, frame_id: str, time: float) -> Pose | None:
        """The sensor's pose when it measured, and not the newest one."""
        frame, stamp = sensor.frame(message), seconds_of(message.header)
        if not frame and sensor.placed_by_parameters:
            return None  # two empty names say nothing of where a sensor is
        pose = self.transforms.look_up(frame_id, frame, time)
        if pose is None and stamp != time:  # tf may be on the sensor's clock, not the camera's
            pose = self.transforms.look_up(frame_id, frame, stamp)
        return pose
