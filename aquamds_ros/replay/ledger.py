"""What is noted of every frame: its row in frames.csv, its pose, and that it is done."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from aquamds_ros.io.manifest import fingerprint
from aquamds_ros.io.sources import Frame
from aquamds_ros.replay.destination import FRAMES, Destination
from aquamds_ros.replay.sinks import Sink
from aquamds_ros.replay.summary import Report, Summary
from aquamds_ros.ros.diagnostics import Status
from aquamds_ros.ros.output import Output

_COLUMNS = ("frame", "seconds", "metres_per_unit", "no_depth_reason")
_FORMULA = tuple("=+-@\t\r")  # a spreadsheet would run a cell that begins with one of these


def provenance(path: Path) -> dict[str, str]:
    """Kept with each finished part, to notice footage that has been replaced since."""
    return {"input": str(path.absolute()), "fingerprint": fingerprint(path)}


class Ledger(Sink):
    """Comes after the other sinks, so that it notes only what they have written."""

    def __init__(
        self, destination: Destination, report: Report, summary: Summary, tabulate: bool
    ) -> None:
        self._destination, self._report, self._summary = destination, report, summary
        self._open = ExitStack()
        self._table: Any = None
        if tabulate:
            path = destination.claim(destination.whole(*FRAMES))
            file = path.open("w", newline="", encoding="utf-8", errors="backslashreplace")
            self._table = csv.writer(self._open.enter_context(file))
            self._table.writerow(_COLUMNS)
        if not destination.name:
            for name, done in destination.manifest.done.items():
                if "photo" in done:
                    self._note(name, 0.0, *done["photo"])

    def write(self, frame: Frame, output: Output, statuses: list[Status]) -> None:
        factor = float(output.scale.factor) if output.scale else None
        reason = _no_depth_reason(output) if self._destination.request.wants_metric_depth else None
        self._summary.sample(output)
        self._note(frame.name, frame.time, factor, reason)
        if frame.path:
            done = {**provenance(frame.path), "photo": [factor, reason]}
            self._destination.manifest.finish_part(frame.name, done)

    def _note(self, name: str, time: float, factor: float | None, reason: str | None) -> None:
        self._report.count(factor is not None, reason)
        if self._table:
            scale = f"{factor:.5g}" if factor else ""
            self._table.writerow((_as_text(name), f"{time:.6f}", scale, _as_text(reason or "")))

    def close(self) -> None:
        self._open.close()


def _no_depth_reason(output: Output) -> str:
    if not output.scale:
        return output.no_scale_reason or "no metric scale"
    if not np.isfinite(output.metric_depth).any():
        return "there is a scale, but no pixel's depth is certain enough"
    return ""


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA) else cell
