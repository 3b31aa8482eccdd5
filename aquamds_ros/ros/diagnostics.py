"""Counts what happens to frames, and reports it as REP 107 diagnostics."""

import math
import statistics
from collections import Counter, deque
from typing import NamedTuple

from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.ros.processor import Processor
from aquamds_ros.ros.sensors import ASSUMED

OK, WARN, ERROR = 0, 1, 2
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
SILENCE = 2.0  # seconds with no frame before the camera counts as stopped
_REMEMBERED = 3.0  # seconds for which a fault stays in the message; its count stays for good
COUNTS = ("received", "processed", "dropped", "bad frames", "back end faults", "time jumps")


class Status(NamedTuple):
    part: str
    level: int
    message: str
    values: dict[str, object]


class Health:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.idle = False  # no output has a subscriber
        self._faults: dict[str, tuple[float, int, str]] = {}
        self._done: deque[tuple[float, float]] = deque(maxlen=60)  # when, and how long it took
        self._last_frame, self._last_stamp = -math.inf, -math.inf
        self._last_fault = ""

    def received(self, now: float, stamp: float) -> None:
        self.counts["received"] += 1
        if stamp < self._last_stamp:
            self.fault("time jumps", OK, "time jumped back", now)
        self._last_frame, self._last_stamp = now, stamp

    def processed(self, now: float, latency: float) -> None:
        self.counts["processed"] += 1
        self._done.append((now, latency))

    def fault(self, count: str, level: int, message: str, now: float) -> bool:
        """Whether this is news, and so worth a line in the log."""
        self.counts[count] += 1
        before = self._faults.get(count, (-math.inf, OK, ""))
        self._faults[count] = now, level, message
        self._last_fault = message
        return now - before[0] > _REMEMBERED or message != before[2]

    def report(self, processor: Processor, now: float, warnings: list[str]) -> list[Status]:
        """`warnings` are what only the transport can know."""
        notes = [
            (level, text)
            for when, level, text in list(self._faults.values())
            if now - when < _REMEMBERED
        ]
        notes += [(WARN, text) for text in warnings]
        silent = now - self._last_frame > SILENCE
        if silent:
            notes.append(
                (
                    WARN,
                    "no frames: the camera has stopped"
                    if self.counts["received"]
                    else "waiting for images",
                )
            )
        recent = [entry for entry in list(self._done) if now - entry[0] < 2 * SILENCE]
        span = recent[-1][0] - recent[0][0] if recent else 0
        values = {
            "back end": processor.pipeline.backend.name,
            "rate (Hz)": f"{(len(recent) - 1) / span if span > 0 and not silent else 0:.1f}",
            "latency (ms)": f"{1e3 * statistics.median([entry[1] for entry in recent] or [0]):.1f}",
            **{name: self.counts[name] for name in COUNTS},
            "last fault": self._last_fault,
        }
        pause = "no frames" if silent else "no output has a subscriber" if self.idle else ""
        level, message = max(notes, default=(OK, ""))[0], "; ".join(text for _, text in notes)
        return [Status("frames", level, message or "running", values), _scale(processor, pause)]


def _scale(processor: Processor, pause: str) -> Status:
    settings, fault = processor.settings.scale, processor.calibration_fault
    scale = None if pause else processor.scale
    expected = (
        processor.has_sensor or settings.altitude > 0 or settings.source not in ("auto", "none")
    )
    if scale:
        level, message = (
            WARN if scale.source == ASSUMED else OK,
            f"metric scale from {scale.source}",
        )
    else:
        reason = pause or processor.tracker.reason
        level, message = WARN if expected else OK, f"no metric scale: {reason}"
    values: dict[str, object] = {"scale source": scale.source if scale else "none"}
    if fault:
        level, message = WARN, f"{fault}; {message}" if scale else fault
    return Status("scale", level, message, values)


def diagnostic_array(head: MessageSpec, node: str, statuses: list[Status]) -> MessageSpec:
    return spec_of(
        "diagnostic_msgs/DiagnosticArray",
        header=head,
        status=[
            spec_of(
                "diagnostic_msgs/DiagnosticStatus",
                level=status.level,
                name=f"{node}: {status.part}",
                message=status.message,
                hardware_id=node,
                values=[
                    spec_of("diagnostic_msgs/KeyValue", key=key, value=str(value))
                    for key, value in status.values.items()
                ],
            )
            for status in statuses
        ],
    )
