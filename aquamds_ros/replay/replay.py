"""Runs a source through the processor into a sink. Reading and writing overlap the model."""

import itertools
import math
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tqdm import tqdm

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.sources import Event, Events, Frame, Selection, SensorMessage, Source
from aquamds_ros.replay.sinks import Files, Topics
from aquamds_ros.replay.summary import Summary
from aquamds_ros.ros import diagnostics
from aquamds_ros.ros.processor import Processor
from aquamds_ros.ros.topics import Output

_WAITING_BYTES = 32e6  # of frames, between each two threads


def _room(event: Event) -> int:
    """How many events like this one may wait for a thread."""
    return (
        max(1, int(_WAITING_BYTES / (event.rgb.nbytes + 2e6))) if isinstance(event, Frame) else 256
    )


def _read_ahead(events: Events) -> Events:
    """The source is touched by one thread only, which a database's cursor insists on."""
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
            reader.submit(events.close)


@contextmanager
def _writing(
    open_sink: Callable[[], Files | Topics],
) -> Iterator[tuple[ThreadPoolExecutor, Files | Topics]]:
    """The sink, and the one thread that opens, fills and closes it."""
    with ThreadPoolExecutor(1) as writer:
        sink = writer.submit(open_sink).result()
        try:
            yield writer, sink
        finally:
            writer.submit(sink.close).result()


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM ask for a stop between frames, so that no file is left half written."""
    asked = threading.Event()
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(
                    signal.signal, number, signal.signal(number, lambda *_: asked.set())
                )
        yield asked


class Replay:
    """Reads up to the first good frame when it is made, so that bad input leaves no output."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self._source = source
        whole = source.count and selection[:2] == Selection()[:2]
        self._total = -(-(source.count or 0) // selection.stride) if whole else None
        self._events = _read_ahead(source.events(selection))
        self._early: list[Event] = []
        for event in self._events:
            self._early.append(event)
            if isinstance(event, Frame):
                break
        else:
            faults = [
                str(event) for event in self._early if isinstance(event, InputError)
            ] + source.losses()
            raise InputError(faults[0] if faults else "the input has no frame in the chosen span")
        self._health, self._reported = diagnostics.Health(), -math.inf

    def run(
        self,
        processor: Processor,
        open_sink: Callable[[], Files | Topics],
        summary: Summary,
        full_resolution: bool,
    ) -> None:
        """Whatever stops it, the sink is closed with the frames so far."""
        writing: deque[Future[None]] = deque()

        def write(frame: Frame, output: Output, statuses: list[diagnostics.Status]) -> None:
            sink.write(frame, output, statuses)
            summary.add(output)

        with (
            _interruption() as interrupted,
            _writing(open_sink) as (writer, sink),
            tqdm(total=self._total, unit="frame", disable=None) as progress,
        ):
            for event in itertools.chain(self._early, self._events):
                if interrupted.is_set():
                    raise KeyboardInterrupt
                if isinstance(event, InputError):
                    progress.write(f"skipped {event}", sys.stderr)
                    summary.skipped += 1
                    self._health.counts["bad frames"] += 1
                elif isinstance(event, SensorMessage):
                    processor.add_message(event.topic, event.message, event.recorded * 1e-9)
                    writing.append(writer.submit(sink.add_message, event))
                else:
                    output = self._process(processor, event, full_resolution)
                    writing.append(
                        writer.submit(write, event, output, self._statuses(processor, event))
                    )
                    progress.update()
                while writing and (writing[0].done() or len(writing) > _room(event)):
                    writing.popleft().result()
            for pending in writing:
                pending.result()
        summary.losses, summary.stopped_early = self._source.losses(), False

    def close(self) -> None:
        self._events.close()

    def _process(self, processor: Processor, frame: Frame, full_resolution: bool) -> Output:
        if frame.message is not None:
            return processor.process_image(
                frame.rgb, frame.message.header, frame.recorded * 1e-9, full_resolution
            )
        if self._source.rate is None:
            processor.tracker.reset("each image stands alone")
        return processor.process(frame.rgb, frame.time, full_resolution)

    def _statuses(self, processor: Processor, frame: Frame) -> list[diagnostics.Status]:
        """Once for each second of the recording."""
        self._health.received(frame.time, frame.time)
        self._health.processed(frame.time, 0.0)
        if 0 <= frame.time - self._reported < 1:
            return []
        self._reported = frame.time
        return self._health.report(processor, frame.time, [])
