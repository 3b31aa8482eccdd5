"""One `aquamds run`: every input in turn, into one folder, resuming where it was stopped."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import refuse_existing
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.io import manifest
from aquamds_ros.io.bags.reader import storage_files, storage_format
from aquamds_ros.io.manifest import Manifest, fingerprint
from aquamds_ros.io.sources import ImageSource, Selection, Source, StreamSource
from aquamds_ros.io.survey import Survey
from aquamds_ros.replay import inputs, sinks, summary
from aquamds_ros.replay.destination import (
    FRAMES,
    SUFFIXES,
    TRAJECTORY,
    VIDEO_GROUPS,
    Destination,
    Request,
    released_files,
)
from aquamds_ros.replay.ledger import Ledger, provenance
from aquamds_ros.replay.replay import NoFrames, Replay
from aquamds_ros.replay.summary import Report, Summary
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings

log = logging.getLogger(__name__)
_STORAGES = ("mcap", "sqlite3")


@dataclass(frozen=True)
class Options:
    """Besides the footage, everything that decides the results."""

    settings: Settings
    request: Request
    selection: Selection
    topics: inputs.Topics

    @property
    def files(self) -> list[Path]:
        camera = self.settings.camera
        named = map(
            Path, filter(None, (self.settings.model, camera.calibration_file, camera.mask_file))
        )
        return [path for path in named if path.is_file()]

    def identity(self) -> dict[str, object]:
        request = asdict(self.request) | {"groups": sorted(self.request.groups)}
        settings = asdict(self.settings) | {"threads": None}
        files = list(map(fingerprint, self.files))
        return asdict(self) | {"settings": settings, "request": request, "files": files}


@dataclass(frozen=True)
class _Part:
    """A recording, or all of the photos."""

    destination: Destination
    open: Callable[[], Source]
    path: Path | None = None  # of a recording that is in a file
    storage: str | None = None  # if its results go into a bag


class Job:
    """Checks all that it can when it is made. The folder is first touched at a good frame."""

    def __init__(
        self,
        given: Sequence[Path] | str,
        folder: Path,
        options: Options,
        overwrite: bool,
        resume: bool,
    ) -> None:
        """`given` is paths, or a stream's URL."""
        self._options, self._open = options, ExitStack()
        self._begun = False
        self._backend: Backend | None = None
        paths = [] if isinstance(given, str) else given
        for path in paths:
            refuse_existing(folder, True, path)
        self._found = inputs.find_footage(paths) if paths else Survey()
        # A stream never comes again, so what was saved of it must not be resumed over.
        footage = [(p.absolute(), p.is_file() and fingerprint(p)) for p in paths] or time.time()
        identity = {"command": "run", "inputs": footage, **options.identity()}
        self._manifest = Manifest(folder, identity, overwrite, resume)
        self._parts = list(self._plan(given))
        self._check_request()
        self._check_folder()
        self.summary = Summary(self._found.unread, self._found.passed_over)

    def _plan(self, given: Sequence[Path] | str) -> Iterator[_Part]:
        found, options = self._found, self._options
        request, bits = options.request, options.settings.camera.bit_depth
        if isinstance(given, str):
            yield _Part(Destination(self._manifest, request, "stream"), lambda: StreamSource(given))
        if found.photos:
            photos = partial(ImageSource, found.photos, bits, set(self._manifest.done))
            yield _Part(Destination(self._manifest, request), photos)
        recordings = found.clips | found.bags
        for name, path in recordings.items():
            is_bag, storage = name in found.bags, None
            if is_bag and request.format in (None, *_STORAGES):
                like = "sqlite3" if storage_format(storage_files(path)[0]) == ".db3" else "mcap"
                storage = request.format or like
            alone = len(given) == len(recordings) == 1 and not found.photos
            alone &= path == given[0] or (is_bag and path.parent == given[0])
            source = partial(inputs.open_recording, path, is_bag, options.topics, bits)
            yield _Part(Destination(self._manifest, request, name, alone), source, path, storage)

    def _check_request(self) -> None:
        request, found = self._options.request, self._found
        if request.format == "video" and not any(part.destination.name for part in self._parts):
            raise InputError("images have no times to make a video from")
        if request.format in _STORAGES and not found.bags:
            raise InputError(f"--format {request.format} needs a bag as input")

    @property
    def writes_a_bag(self) -> bool:
        return any(part.storage for part in self._parts)

    def _check_folder(self) -> None:
        """Nothing is removed until it is sure that the new results can be written."""
        record, folder = self._manifest, self._manifest.folder
        for bag in self._found.bags.values():
            if bag.is_dir() and folder.resolve().is_relative_to(bag.resolve()):
                raise InputError(f"{folder} is inside the bag; choose another output")
        if not (folder / manifest.FILE).exists() and summary.is_ours(folder / summary.FILE):
            record.adopt([summary.FILE, summary.SHEET, *released_files(folder, self._found.photos)])
        for file in map(Path.resolve, self._options.files):
            if file.is_relative_to(folder.resolve()) and file in map(Path.resolve, record.files):
                raise InputError(f"{file} is among the results that would be replaced; move it")
        for name in itertools.chain((summary.FILE, summary.SHEET), *map(self._names, self._parts)):
            record.check(name)
        now = self._found.photos | {one.destination.part: one.path for one in self._parts}
        for part, done in record.done.items():
            path = now.get(part) or Path(done["input"])
            if path.exists() and fingerprint(path) != done["fingerprint"]:
                raise InputError(
                    f"{path} is not the footage that {folder} has results of; "
                    "choose another output, or pass --overwrite"
                )

    def _names(self, part: _Part) -> Iterator[str]:
        """The files that are known ahead: all but those of a recording's single frames."""
        destination, groups = part.destination, self._options.request.groups
        if self._tabulates(part):
            yield destination.whole(*FRAMES)
        if not destination.name:
            for group in groups & SUFFIXES.keys():
                yield from (destination.of_frame(group, name) for name in self._found.photos)
            return
        if "odometry" in groups:
            yield destination.whole(*TRAJECTORY)
        if part.storage:
            yield from destination.bag(part.storage)
        elif self._options.request.format != "pictures":
            yield from (destination.whole(group, ".mp4") for group in groups & set(VIDEO_GROUPS))

    def _tabulates(self, part: _Part) -> bool:
        timed_files = bool(part.destination.name) and not part.storage
        return timed_files or self._options.request.wants_metric_depth

    def run(self) -> str:
        """Returns the line to show."""
        with self._open:
            try:
                for part in self._parts:
                    self._do(part)
            except BaseException:
                with suppress(OSError):
                    if self._begun:
                        log.warning("stopped early: %s", self.summary.write(self._manifest))
                raise
            if not (self._begun or self._manifest.done):
                reasons = [r for report in self.summary.reports for r in report.skip_reasons]
                raise NoFrames(reasons + self.summary.losses)
            self._begin()
            self.summary.stopped_early = False
            line = self.summary.write(self._manifest)
            self._manifest.finish()
        return line

    def _do(self, part: _Part) -> None:
        name, reports = part.destination.name, self.summary.reports
        if done := self._manifest.done.get(part.destination.part):
            reports.append(Report(**done["report"]))
            return
        reports.append(report := Report(name or "photos"))
        try:
            source = part.open()
            replay = Replay(source, self._options.selection)
        except (InputError, OSError) as error:
            self._note_failure(part, report, error)  # one bad input does not cost the others
            return
        with closing(replay):
            processor = Processor(self._options.settings, self._backend)
            processor.groups = self._options.request.groups
            self._backend, self.summary.backend = processor.backend, processor.backend.name
            self._begin()
            replay.run(processor, self._sinks(part, source, report), report)
        if part.path:
            done = {**provenance(part.path), "report": asdict(report)}
            self._manifest.finish_part(part.destination.part, done)
        if part is not self._parts[-1]:
            self.summary.write(self._manifest)

    def _note_failure(self, part: _Part, report: Report, error: Exception) -> None:
        if part.destination.name or not isinstance(error, NoFrames):
            named = not part.path or len(self._parts) == 1 or str(part.path) in str(error)
            report.losses.append(str(error) if named else f"{part.path}: {error}")
            return
        for fault in error.faults:
            report.skip(fault)
            if len(error.faults) + len(self._parts) > 2 or self._manifest.done:
                log.warning("skipped %s", fault)  # a lone fault is the run's own error instead
        if any("photo" in done for done in self._manifest.done.values()):
            self._begin()  # the photos that were done before still count
            Ledger(part.destination, report, self.summary, self._tabulates(part)).close()

    def _begin(self) -> None:
        if not self._begun:
            self._open.enter_context(self._manifest).discard_unfinished()
            self._begun = True

    def _sinks(self, part: _Part, source: Source, report: Report) -> Iterator[sinks.Sink]:
        if part.storage:
            yield sinks.Topics(part.destination, part.storage)
        else:
            yield sinks.Files(part.destination, source, self._options.selection.stride)
        if part.destination.name and "odometry" in self._options.request.groups:
            yield sinks.Trajectory(part.destination)
        yield Ledger(part.destination, report, self.summary, self._tabulates(part))
