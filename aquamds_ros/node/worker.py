"""Processes the newest frame. Receiving, the model and publishing each have a thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.message_spec import MessageSpec
from aquamds_ros.node.runtime import to_message
from aquamds_ros.ros import topics
from aquamds_ros.ros.diagnostics import ERROR, WARN, Health
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.processor import Processor, header_of, open_pipeline
from aquamds_ros.ros.tf_buffer import seconds_of

log = logging.getLogger(__name__)
_FAULTS_TO_REOPEN = 5
_REOPEN_PAUSE = 5.0  # seconds


class Worker:
    def __init__(
        self,
        processor: Processor,
        health: Health,
        publishers: Mapping[str, Any],
        clock: Callable[[], float],
    ) -> None:
        self._processor, self._health = processor, health
        self._publishers, self._clock = publishers, clock
        self._decode = Decoder(processor.settings.camera.bit_depth)
        self._changed = threading.Condition()
        self._frame: tuple[Any, float, float] | None = None
        self._others: deque[tuple[str, Any, float]] = deque(maxlen=4096)
        self._running = True
        self._faults, self._reopened = 0, -_REOPEN_PAUSE
        self._sender = ThreadPoolExecutor(1, "aquamds sender")
        self._sending: Future[None] = self._sender.submit(lambda: None)
        self._thread = threading.Thread(target=self._work, name="aquamds worker", daemon=True)
        self._thread.start()

    def offer_frame(self, message: Any) -> None:
        now = time.monotonic()
        self._health.received(now, seconds_of(message.header))
        with self._changed:
            if self._frame:
                self._health.fault(
                    "dropped", WARN, "frames arrive faster than they are processed", now
                )
            self._frame = message, self._clock(), now
            self._changed.notify()

    def offer_other(self, topic: str, message: Any) -> None:
        with self._changed:
            self._others.append((topic, message, self._clock()))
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
                if self._health.fault("bad frames", WARN, f"bad frame: {error}", time.monotonic()):
                    log.warning("bad frame: %s", error)
            except Exception as error:  # whatever a back end raises, the next frame is needed
                self._recover(error)

    def _process(self, message: Any, arrival: float, received: float) -> None:
        wanted = [
            name
            for name, publisher in self._publishers.items()
            if publisher.get_subscription_count()
        ]
        self._health.idle = not wanted
        if not wanted:
            return
        output = self._processor.process_image(
            self._decode(message), message.header, arrival, topics.FULL_RESOLUTION in wanted
        )
        self._faults = 0
        self._sending.result()  # so that results never queue
        specs = topics.build_messages(output, header_of(message), wanted)
        self._sending = self._sender.submit(self._send, specs, received)

    def _send(self, specs: Iterator[tuple[str, MessageSpec]], received: float) -> None:
        """Each message is made here, as its turn comes."""
        try:
            for name, spec in specs:
                self._publishers[name].publish(to_message(spec))
        except Exception as error:  # whatever DDS raises, the next frame is needed
            if self._health.fault("dropped", ERROR, f"cannot publish: {error}", time.monotonic()):
                log.error("cannot publish: %s", error)
        else:
            now = time.monotonic()
            self._health.processed(now, now - received)

    def _recover(self, error: Exception) -> None:
        now = time.monotonic()
        if self._health.fault("back end faults", ERROR, f"back end fault: {error}", now):
            log.error("back end fault: %s", error)
        self._faults += 1
        if self._faults >= _FAULTS_TO_REOPEN and now - self._reopened > _REOPEN_PAUSE:
            self._reopened = now
            try:
                self._processor.pipeline = open_pipeline(self._processor.settings)
            except Exception as again:
                log.error("cannot reopen the back end: %s", again)
