"""What the user gives for a scale, matched to the footage before any work begins."""

import math
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.errors import InputError
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.mapping.log import Log, parse_time
from aquamds_ros.mapping.trajectory import Placed
from aquamds_ros.mapping.views import ViewStore

_DATED = 1e8  # seconds; a later time counts from 1970, and not from the start
_SHORTEST = 10.0  # pixels between the ends of a known length


@dataclass(frozen=True)
class KnownLength:
    frame: str  # a photo's name, or seconds into a recording
    ends: tuple[float, float, float, float]  # x and y of each, in the input's pixels
    metres: float

    def check(self, footage: Footage) -> None:
        pixels, size = np.reshape(self.ends, (2, 2)), footage.camera.size
        if not ((pixels >= 0) & (pixels < size)).all():
            raise InputError(f"--length: an end lies outside the {size[0]} x {size[1]} image")
        if math.dist(*pixels) < _SHORTEST or not 0 < self.metres < math.inf:
            raise InputError(f"--length needs ends {_SHORTEST:g} pixels apart, and metres above 0")
        if footage.photos:
            self._photo(footage)
        elif (
            not footage.selection.start
            <= self.seconds
            <= min(footage.selection.end, footage.duration)
        ):
            raise InputError(f"--length: the footage has no frame at {self.frame} s")

    @property
    def seconds(self) -> float:
        try:
            return parse_time(self.frame)
        except InputError as error:
            raise InputError(f"--length: {self.frame!r} is not seconds into the footage") from error

    def view_id(self, footage: Footage, views: ViewStore) -> int | None:
        if footage.photos:
            name = self._photo(footage)
            return next((view.id for view in views if view.name == name), None)
        nearest = min(views, key=lambda view: abs(view.position - self.seconds))
        return nearest.id if abs(nearest.position - self.seconds) <= footage.interval else None

    def _photo(self, footage: Footage) -> str:
        found = [
            name
            for name, path in footage.photos.items()
            if self.frame == name
            or path.parts[-len(parts := PurePath(self.frame).parts) :] == parts
        ]
        if len(found) != 1:
            raise InputError(f"--length: {len(found) or 'no'} photos are called {self.frame}")
        return found[0]


class LoggedAltitudes:
    """`start` is the log's time at the start of the footage, where their clocks differ."""

    def __init__(self, log: Log, footage: Footage, start: float | None) -> None:
        self._log, self._footage = log, footage
        self._by_name = bool(footage.photos and log.names)
        if self._by_name:
            if not np.isfinite(log.by_name(list(footage.photos))[1]).any():
                raise InputError(
                    f"the log names none of the photos: it has {log.names[0]!r}, "
                    f"and the folder {next(iter(footage.photos))!r}"
                )
            return
        if not np.isfinite(log.times).any() or math.isnan(footage.start_time):
            need = (
                "an `image` column, as the photos have no EXIF time" if footage.photos else "times"
            )
            raise InputError(f"the log needs {need}")
        first, last = np.nanmin(log.times), np.nanmax(log.times)
        if start is None:
            start = footage.start_time if first > _DATED else 0.0
        self._offset = start - footage.start_time
        if last < start or first > start + min(footage.duration, _DATED / 100):
            raise InputError(
                f"the log runs from {first:.1f} to {last:.1f} s, and the footage starts at "
                f"{start:.1f} s; give the log's time at its start with --log-start"
            )

    def of(self, frames: list[Placed], views: ViewStore) -> tuple[Floats, Floats]:
        """Each frame's altitude, and the time that the log gives a photo; NaN where it has none."""
        if self._by_name:
            times, altitudes = self._log.by_name([views[frame.view_id].name for frame in frames])
            return altitudes, times
        times = np.array([frame.time for frame in frames]) + self._offset
        return self._log.by_time(times), times if self._footage.photos else np.nan * times


Reference = LoggedAltitudes | KnownLength | None
