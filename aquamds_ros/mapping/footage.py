"""The input, and the one camera that it is taken to come from."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags

from aquamds_ros.core.arrays import Bytes, size_of
from aquamds_ros.core.camera import ASSUMED_FIELD_OF_VIEW, Camera
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.calibration import camera_of, fitted_to, read_calibration
from aquamds_ros.io.images import open_header
from aquamds_ros.io.masks import read_mask
from aquamds_ros.io.sources import Event, Frame, ImageSource, Selection, SensorMessage, Source
from aquamds_ros.mapping.log import parse_time
from aquamds_ros.replay.inputs import Topics, open_source
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_ros.settings import Settings

_CAMERA_INFO_WAIT = 3.0  # seconds after a bag's first frame
_QUARTER_TURNS = {3: 2, 6: -1, 8: 1}  # that reading makes, for each EXIF orientation
_SAME_SHAPE = 0.01


class Footage:
    def __init__(self, path: Path, topics: Topics, selection: Selection, settings: Settings):
        self.path, self.selection, self.settings, self._topics = path, selection, settings, topics
        file = settings.camera.calibration_file
        info = read_calibration(Path(file)) if file else None
        source, first, faults = self._open(), None, []
        with closing(source.events(selection)) as events:
            for event in events:
                if isinstance(event, InputError):
                    faults.append(event)
                elif isinstance(event, SensorMessage):
                    if event.topic == "camera_info" and not file:
                        with suppress(InputError):  # a driver with no calibration sends zeros
                            camera_of(event.message, settings.camera.rectified)
                            info = event.message
                else:
                    first = first or event
                    if info or not event.message or event.time > first.time + _CAMERA_INFO_WAIT:
                        break
        if first is None:
            raise InputError(faults[0] if faults else f"{path} has no frames to map")
        self.count, self.rate, self.is_bag = source.count, source.rate, first.message is not None
        self._bag = source if self.is_bag else None  # unlike a video, it can be read again
        self.photos = dict(source.paths) if isinstance(source, ImageSource) else {}
        self.calibrated = info is not None
        self.start_time = time_of(first) - first.time  # of the whole input, on its own clock
        self.interval = selection.stride / float(self.rate or 1)  # seconds between frames, roughly
        self.duration = math.inf  # where it is not known ahead
        if self.count and self.rate and not self.is_bag:
            self.duration = self.count / float(self.rate)
        self._turns = _turns_of(first)
        size, degrees = size_of(first.rgb), settings.camera.field_of_view or ASSUMED_FIELD_OF_VIEW
        self.camera = Camera.from_field_of_view(*size, degrees)
        if info is not None:
            self.camera = fitted_to(camera_of(info, settings.camera.rectified), size)
        file = settings.camera.mask_file
        self.mask = read_mask(Path(file)) if file else None  # true on the scene
        self.losses: list[str] = []

    @property
    def files(self) -> list[Path]:
        """Not a folder of photos as a whole, since the output may lie in it."""
        return list(self.photos.values()) or [self.path]

    def events(self, selection: Selection) -> Iterator[Event]:
        """A frame that does not fit the camera comes as an error. `losses` is set at the end."""
        source = self._bag or self._open()
        with closing(source.events(selection)) as events:
            for event in events:
                yield self._fitted(event) if isinstance(event, Frame) else event
        self.losses = source.losses()

    def _open(self) -> Source:
        return open_source(self.path, self._topics, self.settings.camera.bit_depth)

    def _fitted(self, frame: Frame) -> Frame | InputError:
        """A camera that looks down tags its photos with any orientation, so all get the first's."""
        rgb: Bytes = np.ascontiguousarray(np.rot90(frame.rgb, self._turns - _turns_of(frame)))
        (width, height), camera = size_of(rgb), self.camera
        if abs(width * camera.height / (height * camera.width) - 1) > _SAME_SHAPE:
            return InputError(
                f"{frame.name} is {width} x {height}, and so not from the camera of the first "
                f"frame ({camera.width} x {camera.height})"
            )
        return frame._replace(rgb=rgb)


def time_of(frame: Frame) -> float:
    """The input's own: a bag's stamp, seconds of video, or when a photo was taken, if it says."""
    if frame.message is not None:
        return seconds_of(frame.message.header) or frame.recorded * 1e-9
    if frame.path is None:
        return frame.time
    with open_header(frame.path) as image, suppress(InputError):
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        if taken := tags.get(ExifTags.Base.DateTimeOriginal):
            fraction = str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")).strip(" \0") or 0
            return parse_time(f"{taken.strip(chr(0))}.{fraction}")
    return math.nan


def _turns_of(frame: Frame) -> int:
    if frame.path is None:
        return 0
    with open_header(frame.path) as image:
        return _QUARTER_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), 0)
