"""Runs a source through the processor into a sink. Reading and writing overlap the model."""

import itertools
import logging
import math
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from tqdm import tqdm

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.sources import (
    Event,
    Events,
    Frame,
    Selection,
    SensorMessage,
    Source,
    StreamSource,
)
from aquamds_ros.replay.interruption import interruption
from aquamds_ros.replay.sinks import Sink
from aquamds_ros.replay.summary import Report
from aquamds_ros.ros import diagnostics
from aquamds_ros.ros.output import Output
from aquamds_ros.ros.processor import Processor

log = logging.getLogger(__name__)
_WAITING_BYTES = 32e6  # of frames, between each two threads


class NoFrames(InputError):
    """Its message is the first of the reasons."""

    def __init__(self, faults: list[str]) -> None:
        self.faults = faults
        super().__init__(faults[0] if faults else "the input has no frame in the chosen span")


def _room(event: Event) -> int:
    """How many events like this one may wait for a thread."""
    return (
        max(1, int(_WAITING_BYTES / (event.rgb.nbytes + 2e6))) if isinstance(event, Frame) else 256
    )


def _read_ahead(source: Source, selection: Selection) -> Events:
    """The source is touched by one thread only, which a database's cursor insists on."""
    events = source.events(selection)
    with ThreadPoolExecutor(1) as reader:
        waiting = deque([reader.submit(next, events, None)])
        ahead = 1
        try:
            while (event := waiting.popleft().result()) is not None:
                if isinstance(event, Frame):
                    ahead = _room(event)
                waiting += [reader.submit(next, events, None) for _ in range(ahead - len(waiting))]
                yield event
        finally:
            source.stop()
            reader.submit(events.close)


@contextmanager
def _writing(unopened: Iterable[Sink]) -> Iterator[tuple[ThreadPoolExecutor, list[Sink]]]:
    """The sinks, and the one thread that opens, fills and closes them."""
    opened = ExitStack()
    with ThreadPoolExecutor(1) as writer:
        try:
            sinks = (opened.enter_context(closing(sink)) for sink in unopened)
            yield writer, writer.submit(list, sinks).result()
        finally:
            writer.submit(opened.close).result()


class Replay:
    """Reads up to the first good frame when it is made, so that bad input leaves no output."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self._source = source
        whole = source.count and selection[:2] == Selection()[:2]
        self._total = -(-(source.count or 0) // selection.stride) if whole else None
        self._events = _read_ahead(source, selection)
        self._early: list[Event] = []
        for event in self._events:
            self._early.append(event)
            if isinstance(event, Frame):
                break
        else:
            faults = [str(event) for event in self._early if isinstance(event, InputError)]
            raise NoFrames(faults + source.losses())
        self._health, self._reported = diagnostics.Health(), -math.inf
        self._warned: set[str] = set()

    def run(self, processor: Processor, unopened: Iterable[Sink], report: Report) -> None:
        """Whatever stops it, the sinks are closed with the frames so far."""
        writing: deque[Future[None]] = deque()

        def write(frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
            for sink in sinks:
                sink.write(frame, output, statuses)

        with (
            interruption(self._source.stop) as interrupted,
            _writing(unopened) as (writer, sinks),
            tqdm(desc=report.name, total=self._total, unit="frame", disable=None) as progress,
        ):
            for event in itertools.chain(self._early, self._events):
                if interrupted.is_set():
                    break
                if isinstance(event, InputError):
                    progress.write(f"skipped {event}", sys.stderr)
                    report.skip(str(event))
                    self._health.counts["bad frames"] += 1
                elif isinstance(event, SensorMessage):
                    processor.add_message(event.topic, event.message, event.recorded * 1e-9)
                    writing += [writer.submit(sink.add_message, event) for sink in sinks]
                else:
                    output = self._process(processor, event)
                    self._warn(output)
                    statuses = self._statuses(processor, event)
                    writing.append(writer.submit(write, event, output, statuses))
                    progress.update()
                while writing and (writing[0].done() or len(writing) > _room(event)):
                    writing.popleft().result()
            for pending in writing:
                pending.result()
        if interrupted.is_set() and not isinstance(self._source, StreamSource):
            raise KeyboardInterrupt  # for a stream, it is the usual end
        report.losses += self._source.losses()

    def close(self) -> None:
        self._events.close()

    def _process(self, processor: Processor, frame: Frame) -> Output:
        if frame.message is not None:
            return processor.process_image(frame.rgb, frame.message.header, frame.recorded * 1e-9)
        return processor.process(frame.rgb, frame.time, still=self._source.rate is None)

    def _warn(self, output: Output) -> None:
        """Of a calibration or mask that does not fit, once. To have no calibration is usual."""
        for warning in output.warnings:
            if warning not in self._warned and not warning.startswith("no camera_info"):
                self._warned.add(warning)
                log.warning("%s", warning)

    def _statuses(self, processor: Processor, frame: Frame) -> list[diagnostics.Status]:
        """Once for each second of the recording."""
        self._health.received(frame.time, frame.time)
        self._health.processed(frame.time, 0.0)
        if 0 <= frame.time - self._reported < 1:
            return []
        self._reported = frame.time
        return self._health.report(processor, frame.time)
