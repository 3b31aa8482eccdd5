"""Images, video and bags as one kind of stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.io import images


class Frame(NamedTuple):
    name: str  # for its output files
    time: float  # seconds from the start; 0 for a still
    rgb: Bytes
    message: Any = None  # from a bag: the message that it came in
    recorded: int = 0  # and when that was, in nanoseconds


class SensorMessage(NamedTuple):
    """Another of the node's inputs, from a bag."""

    topic: str  # the node's name for it
    message: Any
    recorded: int


Event = Frame | SensorMessage | InputError  # the last stands for something that had to be skipped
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


class ImageSource(Source):
    def __init__(self, path: Path, excluded: Sequence[Path] = ()) -> None:
        self.paths = {path.stem: path}
        if path.is_dir():
            found = images.find_images(path).items()
            self.paths = {name: p for name, p in found if not any(map(p.is_relative_to, excluded))}
        self.count = len(self.paths)

    def events(self, selection: Selection) -> Events:
        if selection.start or selection.end < math.inf:
            raise InputError("images have no times, so --start and --end do not apply")
        for name, path in list(self.paths.items())[:: selection.stride]:
            try:
                yield Frame(name, 0.0, images.read_image(path))
            except (InputError, OSError) as error:
                yield InputError(error)


class VideoSource(Source):
    def __init__(self, path: Path) -> None:
        from aquamds_ros.io.video import VideoReader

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
