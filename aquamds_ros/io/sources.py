"""Images, video and bags as one kind of stream."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Container, Generator, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.io import images

if TYPE_CHECKING:  # PyAV takes a tenth of a second to import
    from aquamds_ros.io.stream import StreamReader
    from aquamds_ros.io.video import VideoReader


class Frame(NamedTuple):
    name: str  # for its output files
    time: float  # seconds from the start; 0 for a still
    rgb: Bytes
    message: Any = None  # from a bag: has the `header` of the message that it came in
    recorded: int = 0  # and when that was, in nanoseconds
    path: Path | None = None  # a photo's file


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
    unread: tuple[str, ...] = ()  # other footage that was given with it, and why it is left out

    @abstractmethod
    def events(self, selection: Selection) -> Events: ...

    def losses(self) -> list[str]:
        """What the recording lacks; known once the events have been read."""
        return list(self.unread)

    def stop(self) -> None:  # noqa: B027
        """From any thread: end the events soon, if they might otherwise keep a reader waiting."""


class ImageSource(Source):
    """Photos by name. A file's later pages are `NAME.page2` and so on."""

    def __init__(
        self, paths: Mapping[str, Path], bit_depth: int = 0, done: Container[str] = ()
    ) -> None:
        self.paths, self._bit_depth, self._done = dict(paths), bit_depth, done
        self.count = sum(name not in done for name in paths)

    def events(self, selection: Selection) -> Events:
        if selection.start or selection.end < math.inf:
            raise InputError("images have no times, so --start and --end do not apply")
        for name, path, page in itertools.islice(self._pages(), 0, None, selection.stride):
            try:
                if name not in self._done:
                    yield Frame(
                        name, 0.0, images.read_image(path, self._bit_depth, page), path=path
                    )
            except (InputError, OSError) as error:
                yield InputError(str(error))  # not the error, whose traceback holds the file's data

    def _pages(self) -> Iterator[tuple[str, Path, int]]:
        for name, path in list(self.paths.items()):
            yield name, path, 0
            try:
                later = images.pages_of(path)[1:]
            except (InputError, OSError):
                # Reading the first page says what is wrong, unless the fault lies beyond it.
                later = [1] if images.is_image(path) else []
            for page in later:
                numbered = f"{name}.page{page + 1}"
                while self.paths.setdefault(numbered, path) != path:
                    numbered += "_"
                yield numbered, path, page


class _Clip(Source):
    reader: "VideoReader | StreamReader"

    def events(self, selection: Selection) -> Events:
        taken = 0
        for index, (time, rgb) in enumerate(self.reader):
            if time > selection.end:
                return
            if isinstance(rgb, InputError):
                if max(time, 0) >= selection.start:
                    yield rgb
            elif time >= selection.start:
                if taken % selection.stride == 0:
                    yield Frame(f"{index:06}", time, rgb)
                taken += 1


class VideoSource(_Clip):
    reader: "VideoReader"

    def __init__(self, path: Path, bit_depth: int = 0) -> None:
        from aquamds_ros.io.video import VideoReader

        self.reader = VideoReader(path, bit_depth)
        self.count, self.rate = self.reader.count, self.reader.rate

    def losses(self) -> list[str]:
        return [*self.reader.losses, *self.unread]

    def stop(self) -> None:
        self.reader.stopped = True


class StreamSource(_Clip):
    """Live video. It ends when it is stopped, or falls silent."""

    reader: "StreamReader"

    def __init__(self, url: str) -> None:
        from aquamds_ros.io.stream import StreamReader

        self.reader = StreamReader(url)
        self.rate = self.reader.rate

    def losses(self) -> list[str]:
        return [self.reader.loss] if self.reader.loss else []

    def stop(self) -> None:
        self.reader.close()
