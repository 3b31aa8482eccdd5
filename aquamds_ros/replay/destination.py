"""What a run is asked to write, and the names of the files."""

import csv
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aquamds_ros.io.folders import with_ending
from aquamds_ros.io.manifest import Manifest

log = logging.getLogger(__name__)
FRAMES, TRAJECTORY = ("frames", ".csv"), ("trajectory", ".tum")
METRIC_GROUPS = {"depth", "points", "rgbd", "scan"}
VIDEO_GROUPS = ("enhanced", "preview")
SUFFIXES = {
    "enhanced": ".png",
    "preview": ".jpg",
    "relative": ".tiff",
    "normals": ".png",
    "confidence": ".png",
    "open_water": ".png",
    "depth": ".tiff",
    "points": ".ply",
}
FILE_GROUPS = {*SUFFIXES, "odometry"}  # the others exist only as topics


class Quality(NamedTuple):
    crf: int  # x264's constant rate factor; 6 less is about twice the size
    jpeg: int


QUALITIES = {
    "small": Quality(30, 80),
    "normal": Quality(25, 92),
    "high": Quality(20, 96),
    "best": Quality(14, 100),
}


@dataclass(frozen=True)
class Request:
    groups: frozenset[str]
    format: str | None = None  # mcap, sqlite3, video or pictures; None is like the input
    jpeg: bool = False  # for enhanced images
    quality: Quality = QUALITIES["normal"]

    @property
    def wants_metric_depth(self) -> bool:
        return bool(self.groups & METRIC_GROUPS)

    def suffix(self, group: str) -> str:
        return ".jpg" if group == "enhanced" and self.jpeg else SUFFIXES[group]


@dataclass(frozen=True)
class Destination:
    """The files of one recording, or of the photos.

    A recording that is the whole input gives `enhanced.mp4` and `depth/N.tiff`. One of several
    gives `enhanced/NAME.mp4` and `depth/NAME/N.tiff`, so that each folder mirrors the input.
    """

    manifest: Manifest
    request: Request
    name: str = ""  # empty for photos, each of which is a part of the job by itself
    alone: bool = True

    def whole(self, stem: str, suffix: str) -> str:
        return stem + suffix if self.alone else with_ending(f"{stem}/{self.name}", suffix)

    def of_frame(self, group: str, frame: str) -> str:
        folder = group if self.alone else f"{group}/{self.name}"
        return with_ending(f"{folder}/{frame}", self.request.suffix(group))

    @property
    def bag_folder(self) -> str:
        room = ".db3-journal"  # its files are named after it
        return "" if self.alone else with_ending(f"bags/{self.name}", room).removesuffix(room)

    def bag(self, storage: str) -> list[str]:
        """The bag's files. Raises if that storage cannot have its folder."""
        from aquamds_ros.io.bags.writer import bag_files

        names = bag_files((self.manifest.folder / self.bag_folder).absolute(), storage)
        return [Path(self.bag_folder, name).as_posix() for name in names]

    @property
    def part(self) -> str:
        """In the manifest, where a recording must not be taken for a photo of the same name."""
        return self.name and f"{self.name}/"

    def claim(self, file: str, frame: str = "") -> Path:
        return self.manifest.claim(file, self.part or frame)


def released_files(folder: Path, photos: Iterable[str]) -> Iterator[str]:
    """What the first release, which kept no record, wrote beside its summary.

    A recording's frames are listed in frames.csv. Of photos, only those given again are known.
    """
    names = list(photos)
    if (folder / "frames.csv").is_file():
        with (folder / "frames.csv").open(newline="", errors="replace") as rows:
            names = [row[0] for row in csv.reader(rows) if row and row[0].isdigit()]
        yield from ("frames.csv", "enhanced.mp4", "preview.mp4")
    elif (folder / "metadata.yaml").is_file():
        bag = folder.absolute().name
        yield from (f"{bag}.mcap", f"{bag}.db3", "metadata.yaml")
    else:
        log.warning("%s has no record of its files; results of other photos stay there", folder)
    groups = SUFFIXES.keys() - {"open_water"}
    yield from (with_ending(f"{g}/{name}", SUFFIXES[g]) for g in groups for name in names)
