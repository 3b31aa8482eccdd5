"""Counts what happens to frames, and reports it as REP 107 diagnostics."""

import math
import statistics
from collections import Counter, deque
from typing import NamedTuple

from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.ros.output import Output
from aquamds_ros.ros.processor import Processor
from aquamds_ros.ros.sensors import ASSUMED

OK, WARN, ERROR = 0, 1, 2
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
SILENCE = 2.0  # seconds with no frame before the camera counts as stopped
_REMEMBERED = 3.0  # seconds for which a fault stays in the message; its count stays for good
COUNTS = ("received", "processed", "dropped", "bad frames", "back end faults", "time jumps")
# Any cloud has the type of sparse points, so clouds are named only to one who wants those.
_SOURCE_INPUTS = {"auto": ["range", "dvl", "odometry"], "points": ["sparse_points"]}


class Status(NamedTuple):
    part: str
    level: int
    message: str
    values: dict[str, object]


class InputReport(NamedTuple):
    """What only a live node can know."""

    camera: str  # its topic or URL
    warnings: list[str]
    alternatives: dict[str, str]  # for each silent input, the topics that have its type

    def hints(self, *inputs: str) -> list[str]:
        return [
            f"{name} is silent, but these have its type: {self.alternatives[name]}"
            for name in inputs
            if name in self.alternatives
        ]


class Health:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.idle = False  # no output has a subscriber
        self._faults: dict[str, tuple[float, int, str]] = {}
        self._done: deque[tuple[float, float]] = deque(maxlen=60)  # when, and how long it took
        self._last_frame, self._last_stamp = -math.inf, -math.inf
        self._last_fault = ""

    def received(self, now: float, stamp: float | None = None) -> None:
        self.counts["received"] += 1
        stamp = self._last_stamp if stamp is None else stamp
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

    def report(
        self, processor: Processor, now: float, inputs: InputReport | None = None
    ) -> list[Status]:
        inputs = inputs or InputReport("", [], {})
        silent = now - self._last_frame > SILENCE
        pause = "no frames" if silent else "no output has a subscriber" if self.idle else ""
        if not pause and not processor.wants_geometry:
            pause = "only the enhanced image is wanted"
        latest = None if pause else processor.latest
        pause = pause or "no frame has been processed"
        return [
            self._frames(processor, now, silent, inputs),
            _motion(latest, pause),
            _scale(processor, latest, pause, inputs),
        ]

    def _frames(
        self, processor: Processor, now: float, silent: bool, inputs: InputReport
    ) -> Status:
        notes = [
            (level, text)
            for when, level, text in list(self._faults.values())
            if now - when < _REMEMBERED
        ]
        notes += [(WARN, text) for text in inputs.warnings]
        if silent:
            stopped = self.counts["received"]
            state = "no frames: the camera has stopped" if stopped else "waiting for images"
            notes += [
                (WARN, text) for text in (f"{state} on {inputs.camera}", *inputs.hints("image"))
            ]
        elif not self.idle:
            notes += [(WARN, text) for text in processor.missing_tf]
        recent = [entry for entry in list(self._done) if now - entry[0] < 2 * SILENCE]
        span = recent[-1][0] - recent[0][0] if recent else 0
        values = {
            "back end": processor.backend.name,
            "rate (Hz)": f"{(len(recent) - 1) / span if span > 0 and not silent else 0:.1f}",
            "latency (ms)": f"{1e3 * statistics.median([entry[1] for entry in recent] or [0]):.1f}",
            **{name: self.counts[name] for name in COUNTS},
            "last fault": self._last_fault,
        }
        level, message = max(notes, default=(OK, ""))[0], "; ".join(text for _, text in notes)
        return Status("frames", level, message or "running", values)


def _motion(latest: Output | None, pause: str) -> Status:
    if not latest:
        return Status("motion", OK, f"not tracking: {pause}", {})
    if not latest.settings.motion.enabled:
        return Status("motion", OK, "not tracking: motion.enabled is false", {})
    if not (state := latest.result.odometry):
        return Status("motion", WARN, f"not tracking: {latest.result.status}", {})
    values = {
        "tracks": len(state.tracks.ids),
        "triangulated (%)": f"{100 * state.parallax:.0f}",
        "reprojection error (px)": f"{state.reprojection_error:.2f}",
        "segment": state.segment,
    }
    return Status("motion", OK, "tracking", values)


def _scale(processor: Processor, latest: Output | None, pause: str, inputs: InputReport) -> Status:
    settings, scale = processor.settings.scale, latest.scale if latest else None
    warnings = list(latest.warnings) if latest else []
    values: dict[str, object] = {"scale source": scale.source if scale else "none"}
    if scale:
        level = WARN if warnings or scale.source == ASSUMED else OK
        values["scale error (%)"] = f"{100 * scale.std:.1f}"
        return Status(
            "scale", level, "; ".join([*warnings, f"metric scale from {scale.source}"]), values
        )
    if latest and not latest.camera:
        return Status("scale", WARN, "; ".join([*warnings, *inputs.hints("camera_info")]), values)
    expected = (
        processor.sensors.heard or settings.altitude > 0 or settings.source not in ("auto", "none")
    )
    level = WARN if expected or warnings else OK
    if latest and processor.video.scale_filter.contradiction:
        level = ERROR
    silent = _SOURCE_INPUTS.get(settings.source, [settings.source])
    reason = f"no metric scale: {latest.no_scale_reason if latest else pause}"
    return Status("scale", level, "; ".join([*warnings, reason, *inputs.hints(*silent)]), values)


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
