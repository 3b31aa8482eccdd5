"""Pictures, video and bags as one kind of stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from aquamds_ros.arrays import Bytes
from aquamds_ros.errors import InputError
from aquamds_ros.offline import pictures, summary


class Frame(NamedTuple):
    name: str  # for its output files
    time: float  # seconds from the start; 0 for a still
    rgb: Bytes
    message: Any = None  # from a bag: the message that it came in
    recorded: int = 0  # and when that was, in nanoseconds


class Heard(NamedTuple):
    """Another of the node's inputs, from a bag."""

    topic: str  # the node's name for it
    message: Any
    recorded: int


Event = Frame | Heard | InputError  # the last stands for something that had to be skipped
Events = Generator[Event, None, None]


class Selection(NamedTuple):
    start: float = 0.0
    end: float = math.inf
    stride: int = 1


class Source(ABC):
    count: int | None = None  # frames, before any selection
    rate: Fraction | None = None  # None for stills

    @abstractmethod
    def events(self, selection: Selection) -> Events: ...

    def losses(self) -> list[str]:
        """What the recording lacks; known once the events have been read."""
        return []


class Pictures(Source):
    def __init__(self, path: Path) -> None:
        self.paths = {path.stem: path}
        if path.is_dir():
            # Someone who keeps results inside the folder does not want those processed in turn.
            results = [
                file.parent for file in path.rglob(f"*/{summary.FILE}") if summary.is_ours(file)
            ]
            found = pictures.find_pictures(path).items()
            self.paths = {name: p for name, p in found if not any(map(p.is_relative_to, results))}
        self.count = len(self.paths)

    def events(self, selection: Selection) -> Events:
        if selection.start or selection.end < math.inf:
            raise InputError("pictures have no times, so --start and --end do not apply")
        for name, path in list(self.paths.items())[:: selection.stride]:
            try:
                yield Frame(name, 0.0, pictures.read_picture(path))
            except (InputError, OSError) as error:
                yield InputError(error)


class Video(Source):
    def __init__(self, path: Path) -> None:
        from aquamds_ros.offline.video import VideoReader

        self._reader = VideoReader(path)
        self.count, self.rate = self._reader.count, self._reader.rate

    def events(self, selection: Selection) -> Events:
        taken = 0
        for index, (time, rgb) in enumerate(self._reader):
            if time > selection.end:
                return
            if isinstance(rgb, InputError):
                yield rgb
            elif time >= selection.start:
                if taken % selection.stride == 0:
                    yield Frame(f"{index:06}", time, rgb)
                taken += 1

    def losses(self) -> list[str]:
        return [self._reader.loss] if self._reader.loss else []


def open_source(
    path: Path, topics: dict[str, str | None] | None = None, bit_depth: int = 0
) -> Source:
    """`topics` maps the node's input names to a bag's topics, where the types do not settle it."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.suffix.lower() in pictures.SUFFIXES and path.is_file():
        return Pictures(path)
    from aquamds_ros.offline.bags.reader import storage_files

    if storage_files(path):
        from aquamds_ros.offline.bags.source import BagSource

        return BagSource(path, topics or {}, bit_depth)
    return Pictures(path) if path.is_dir() else Video(path)
