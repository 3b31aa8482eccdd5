"""What a run did, in words, in JSON and in sample frames."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.files import atomic
from aquamds_ros.io import views
from aquamds_ros.io.images import write_image
from aquamds_ros.io.manifest import Manifest
from aquamds_ros.ros.output import Output

FORMAT_VERSION = 1  # fields have been added since the first release, and none changed
FILE, SHEET = "summary.json", "summary.jpg"
_SAMPLES = 12
_CELL = (256, 160)
_MOST_REASONS = 1000  # that are kept for one input; every skip is counted and printed


def is_ours(path: Path) -> bool:
    return path.is_file() and b'"aquamds_run"' in path.read_bytes()[:100]


@dataclass
class Report:
    """On one recording, or on the photos."""

    name: str
    frames: int = 0
    with_scale: int = 0
    with_depth: int = 0  # frames in which some pixel has metric depth, if that was asked for
    no_depth_reason: str = ""  # the latest
    skipped: int = 0
    skip_reasons: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)

    def skip(self, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= _MOST_REASONS:
            self.skip_reasons.append(reason)

    def count(self, has_scale: bool, no_depth_reason: str | None) -> None:
        """The reason is empty for a frame with metric depth, and None if none was asked for."""
        self.frames += 1
        self.with_scale += has_scale
        self.with_depth += no_depth_reason == ""
        self.no_depth_reason = no_depth_reason or self.no_depth_reason


class Summary:
    def __init__(self, unread: list[str], passed_over: list[Path]) -> None:
        self.reports: list[Report] = []
        self.backend, self.stopped_early = "", True
        self._unread, self._passed_over = unread, passed_over
        self._began, self._processed = time.monotonic(), 0  # since the run began or resumed
        self._samples: list[Bytes] = []
        self._every = 1

    @property
    def losses(self) -> list[str]:
        return self._unread + [loss for report in self.reports for loss in report.losses]

    def total(self, count: str) -> int:
        return sum(getattr(report, count) for report in self.reports)

    def sample(self, output: Output) -> None:
        if self._processed % self._every == 0:
            self._samples.append(views.sheet(views.panels(output.rgb, output.result), 4, _CELL))
            # The length is not known ahead, so the samples are thinned whenever there are too many.
            if len(self._samples) > _SAMPLES:
                self._samples, self._every = self._samples[::2], self._every * 2
        self._processed += 1

    def write(self, manifest: Manifest) -> str:
        """Returns the line to show."""
        frames, skipped = self.total("frames"), self.total("skipped")
        rate = self._processed / (time.monotonic() - self._began)
        share = self.total("with_scale") / max(frames, 1)
        record = {
            "aquamds_run": FORMAT_VERSION,
            "frames": frames,
            "skipped": skipped,
            "frames_per_second": round(rate, 1),
            "share_with_metric_scale": round(share, 3),
            "backend": self.backend,
            "losses": self.losses,
            "stopped_early": self.stopped_early,
            "inputs": list(map(asdict, self.reports)),
            "passed_over": list(map(str, self._passed_over)),
        }
        with atomic(manifest.claim(FILE)) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")
        if self._samples:
            sheet = views.sheet(self._samples, 1, size_of(self._samples[0]))
            write_image(manifest.claim(SHEET), sheet)
        earlier = f" ({frames - self._processed} from before)" if frames > self._processed else ""
        return (
            f"{frames} frames{earlier} at {rate:.1f} a second, {skipped} skipped, "
            f"{share:.0%} with a metric scale; see {manifest.folder / SHEET}"
        )
