"""The lifecycle node."""

import logging
import threading
import time
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from aquamds_ros.core.errors import AquaError, InputError
from aquamds_ros.core.memory import release_freed_memory
from aquamds_ros.node import parameters
from aquamds_ros.node.inputs import Inputs
from aquamds_ros.node.runtime import message_class, to_message
from aquamds_ros.node.worker import Worker, described
from aquamds_ros.ros import diagnostics, messages, topics
from aquamds_ros.ros.processor import Processor
from aquamds_ros.ros.sensors import TF

_TICK = 0.1  # seconds between looks at the publishers, and at whether diagnostics have changed
_RELEASE = 15.0  # seconds between releases of memory, which slow the next frame a little
_QUEUES = {topics.IMAGE: 2, topics.CLOUD: 2}  # DDS keeps a copy of each message in a queue
_QUEUE = 5
log = logging.getLogger("aquamds_ros")
DONE = TransitionCallbackReturn.SUCCESS


class _ToRos(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line, so each needs a line of its own.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


class AquaNode(LifecycleNode):
    """Configuring loads the model; activating subscribes."""

    def __init__(self) -> None:
        super().__init__("aquamds")
        log.handlers, log.propagate = [_ToRos(self.get_logger())], False
        self.settings = parameters.declare(self)
        parameters.on_change(self, configured=lambda: self._processor is not None)
        self._processor: Processor | None = None
        self._active: tuple[Inputs, Worker] | None = None
        self._failure = ""
        self._health = diagnostics.Health()
        self._reported: tuple[float, object] = 0.0, None
        self._outputs = {
            name: self.create_publisher(
                message_class(topic.kind), f"~/{name}", _QUEUES.get(topic.kind, _QUEUE)
            )
            for name, topic in topics.TOPICS.items()
        }
        self._diagnostics = self.create_publisher(
            message_class(diagnostics.DIAGNOSTICS), "/diagnostics", 10
        )
        # A steady clock, since simulated time stops with a paused bag.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_TICK, self._tick, clock=steady)
        self.create_timer(_RELEASE, release_freed_memory, clock=steady)
        self._survive_invalid_requests()

    def _survive_invalid_requests(self) -> None:
        """rclpy would raise out of the executor, and leave the caller with no answer."""
        service = next(one for one in self.services if one.srv_type is ChangeState)
        change_state = service.callback

        def answer(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except rclpy_implementation.RCLError as error:
                self.get_logger().warning(f"refused an invalid lifecycle request: {error}")
                response.success = False
                return response

        service.callback = answer

    def on_configure(self, state: Any) -> Any:
        try:
            self._offer_tf()
            self._processor, self._failure = Processor(self.settings), ""
        except Exception as error:  # rclpy would swallow it
            return self._fail(error)
        return DONE

    def _offer_tf(self) -> None:
        if publisher := self._outputs.pop("/tf", None):
            self.destroy_publisher(publisher)
        if self.settings.output.tf_frame:
            if not (kind := message_class(TF)):
                raise InputError("output.tf_frame needs the tf2_msgs package")
            self._outputs = {"/tf": self.create_publisher(kind, "/tf", 100), **self._outputs}

    def _fail(self, error: Exception) -> Any:
        self._failure = described(error)
        if not isinstance(error, AquaError | OSError):
            log.error(self._failure, exc_info=error)
        elif self.executor:  # otherwise `spin_until` raises it
            log.error(self._failure)
        return TransitionCallbackReturn.FAILURE

    def on_activate(self, state: Any) -> Any:
        assert self._processor
        clock = self.get_clock()
        worker = Worker(
            self._processor, self._health, self._outputs, lambda: clock.now().nanoseconds * 1e-9
        )
        try:
            self._active, self._failure = (Inputs(self, worker, self._processor), worker), ""
        except Exception as error:  # rclpy would swallow it
            worker.close()
            return self._fail(error)
        self._active[0].follow()
        return DONE

    def on_deactivate(self, state: Any) -> Any:
        for part in self._active or ():
            part.close()
        self._active = None
        return DONE

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        self._processor = None
        return DONE

    on_shutdown = on_error = on_cleanup

    def _tick(self) -> None:
        now = time.monotonic()
        if self._active and self._processor:
            inputs = self._active[0]
            self._processor.settings = self.settings
            inputs.follow()
            statuses = self._health.report(self._processor, now, inputs.report())
        else:
            level = diagnostics.ERROR if self._failure else diagnostics.WARN
            statuses = [
                diagnostics.Status("frames", level, self._failure or "the node is not active", {})
            ]
        summary = [(status.level, status.message) for status in statuses]
        if now - self._reported[0] > 1 - _TICK / 2 or summary != self._reported[1]:
            self._reported = now, summary
            head = messages.header(self.get_clock().now().nanoseconds, "")
            name = self.get_fully_qualified_name().lstrip("/")
            self._diagnostics.publish(
                to_message(diagnostics.diagnostic_array(head, name, statuses))
            )

    def spin_until(self, stop: threading.Event) -> None:
        if self.settings.autostart and not (
            self.trigger_configure() == DONE and self.trigger_activate() == DONE
        ):
            raise AquaError(self._failure)
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not stop.is_set():
            executor.spin_once(_TICK)

    def close(self) -> None:
        self.on_cleanup(None)
        self.destroy_node()
