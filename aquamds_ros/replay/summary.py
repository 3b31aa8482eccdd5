"""What a run did, in words, in JSON and in sample frames."""

import json
import time
from pathlib import Path

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.files import atomic
from aquamds_ros.io import views
from aquamds_ros.io.images import write_image
from aquamds_ros.ros.topics import Output

FORMAT_VERSION = 1
FILE, SHEET = "summary.json", "summary.jpg"
_SAMPLES = 12
_CELL = (256, 160)


def is_ours(path: Path) -> bool:
    return path.is_file() and b'"aquamds_run"' in path.read_bytes()[:100]


class Summary:
    def __init__(self, backend: str) -> None:
        self.frames = self.with_scale = self.skipped = 0
        self.losses: list[str] = []
        self.stopped_early = True
        self._backend, self._began = backend, time.monotonic()
        self._samples: list[Bytes] = []
        self._every = 1

    def add(self, output: Output) -> None:
        if self.frames % self._every == 0:
            self._samples.append(views.sheet(views.panels(output.rgb, output.result), 4, _CELL))
            # The length is not known ahead, so the samples are thinned whenever there are too many.
            if len(self._samples) > _SAMPLES:
                self._samples, self._every = self._samples[::2], self._every * 2
        self.frames += 1
        self.with_scale += output.scale is not None

    def write(self, folder: Path) -> str:
        """Returns the line to show."""
        rate, share = self.frames / (time.monotonic() - self._began), self.with_scale / self.frames
        record = {
            "aquamds_run": FORMAT_VERSION,
            "frames": self.frames,
            "skipped": self.skipped,
            "frames_per_second": round(rate, 1),
            "share_with_metric_scale": round(share, 3),
            "backend": self._backend,
            "losses": self.losses,
            "stopped_early": self.stopped_early,
        }
        with atomic(folder / FILE) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")
        write_image(folder / SHEET, views.sheet(self._samples, 1, size_of(self._samples[0])))
        return (
            f"{self.frames} frames at {rate:.1f} a second, {self.skipped} skipped, "
            f"{share:.0%} with a metric scale; see {folder / SHEET}"
        )
