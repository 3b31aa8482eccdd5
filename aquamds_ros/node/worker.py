"""Processes the newest frame. Receiving, the pipeline and publishing have their own threads."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from aquamds_ros.core.errors import AquaError, InputError
from aquamds_ros.io.message_spec import MessageSpec
from aquamds_ros.node.runtime import to_message
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.camera_input import CameraFrame
from aquamds_ros.ros.diagnostics import ERROR, WARN, Health
from aquamds_ros.ros.processor import Processor, open_backend
from aquamds_ros.ros.tf_buffer import seconds_of

log = logging.getLogger(__name__)
_FAULTS_TO_REOPEN = 5
_REOPEN_PAUSE = 5.0  # seconds
# These take as long as all the others, so they are made and sent beside them.
_IMAGE_GROUPS = {*topics.COLOUR_GROUPS, "rgbd", "preview"}

Specs = Iterator[tuple[str, MessageSpec]]


def described(error: Exception) -> str:
    """An unexpected error's own text may be empty, or mean nothing without its type."""
    return str(error) if isinstance(error, AquaError | OSError) else repr(error)


class Worker:
    """`received` times are on `time.monotonic`'s clock, and `clock` gives ROS's."""

    def __init__(
        self,
        processor: Processor,
        health: Health,
        publishers: Mapping[str, Any],
        clock: Callable[[], float],
    ) -> None:
        self._processor, self.health = processor, health
        self._publishers, self._clock = publishers, clock
        self._changed = threading.Condition()
        self._frame: tuple[CameraFrame, float, float] | None = None
        self._others: deque[tuple[str, Any, float]] = deque(maxlen=4096)
        self._running = True
        self._faults, self._reopened = 0, -_REOPEN_PAUSE
        self._sender = ThreadPoolExecutor(2, "aquamds sender")
        self._sending: Future[None] = self._sender.submit(lambda: None)
        self._thread = threading.Thread(target=self._work, name="aquamds worker", daemon=True)
        self._thread.start()

    def ros_time(self, monotonic: float) -> float:
        return self._clock() - time.monotonic() + monotonic

    def wanted(self) -> list[str]:
        """The outputs that have a subscriber."""
        names = [name for name, one in self._publishers.items() if one.get_subscription_count()]
        self.health.idle = not names
        return names

    def offer_frame(self, frame: CameraFrame, received: float) -> None:
        self.health.received(received, seconds_of(frame.header))
        with self._changed:
            if self._frame:
                self.drop_frame()
            self._frame = frame, self.ros_time(received), received
            self._changed.notify()

    def drop_frame(self) -> None:
        now = time.monotonic()
        self.health.fault("dropped", WARN, "frames arrive faster than they are processed", now)

    def reject_frame(self, cause: str) -> None:
        self._fault("bad frames", WARN, f"bad frame: {cause}")

    def offer_other(self, topic: str, message: Any) -> None:
        with self._changed:
            self._others.append((topic, message, self._clock()))
            if len(self._others) > 64:  # otherwise the next frame is soon enough
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._running = False
            self._changed.notify()
        self._thread.join()
        self._sender.shutdown()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._frame or self._others or not self._running)
                if not self._running:
                    return
                frame, self._frame = self._frame, None
                others = [self._others.popleft() for _ in range(len(self._others))]
            try:
                for other in others:
                    self._processor.add_message(*other)
                if frame:
                    self._process(*frame)
            except InputError as error:
                self.reject_frame(str(error))
            except Exception as error:  # whatever a back end raises, the next frame is needed
                self._recover(error)

    def _process(self, frame: CameraFrame, arrival: float, received: float) -> None:
        if not (wanted := self.wanted()):
            return
        self._processor.groups = {topics.WITH_TF[name].group for name in wanted}
        output = self._processor.process_image(frame.rgb(), frame.header, arrival)
        self._faults = 0
        self._sending.result()  # so that results never queue
        head = messages.header_like(frame.header)
        images = [name for name in wanted if topics.WITH_TF[name].group in _IMAGE_GROUPS]
        maps = [name for name in wanted if name not in images]
        first = self._sender.submit(self._send, topics.build_messages(output, head, maps))
        rest = topics.build_messages(output, head, images)
        self._sending = self._sender.submit(self._finish, first, rest, received)

    def _send(self, specs: Specs) -> Exception | None:
        """Each message is made here, as its turn comes."""
        try:
            for name, spec in specs:
                self._publishers[name].publish(to_message(spec))
        except Exception as error:  # whatever DDS raises, the next frame is needed
            return error
        return None

    def _finish(self, first: Future[Exception | None], rest: Specs, received: float) -> None:
        errors = self._send(rest), first.result()
        if error := errors[0] or errors[1]:
            self._fault("dropped", ERROR, f"cannot publish: {described(error)}", error)
        else:
            now = time.monotonic()
            self.health.processed(now, now - received)

    def _fault(self, count: str, level: int, message: str, error: Exception | None = None) -> None:
        if self.health.fault(count, level, message, time.monotonic()):
            unexpected = None if isinstance(error, AquaError) else error
            log.log(logging.ERROR if level == ERROR else logging.WARN, message, exc_info=unexpected)

    def _recover(self, error: Exception) -> None:
        self._fault("back end faults", ERROR, f"back end fault: {described(error)}", error)
        self._faults += 1
        now = time.monotonic()
        if self._faults >= _FAULTS_TO_REOPEN and now - self._reopened > _REOPEN_PAUSE:
            self._reopened = now
            try:
                self._processor.video.reset()
                self._processor.video.backend = open_backend(self._processor.settings)
            except Exception as again:
                log.error("cannot reopen the back end: %s", described(again))
