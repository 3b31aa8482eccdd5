"""Runs teachers over footage, into a folder of images with their labels."""

import logging
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Size, size_of
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import atomic
from aquamds_ros.io.calibration import camera_of, fitted_to
from aquamds_ros.io.images import write_image
from aquamds_ros.io.sources import Frame, ImageSource, Selection, Source
from aquamds_synthesis import rgbd
from aquamds_training import labels
from aquamds_training.data.samples import shrunk
from aquamds_training.estimators import Estimator
from aquamds_training.teachers.registry import TEACHERS, open_estimator

log = logging.getLogger(__name__)


def open_teachers(specs: Sequence[str]) -> dict[str, Estimator]:
    """By the name that their labels carry."""
    names = [_name(spec) for spec in specs]
    if len(set(names)) < len(names) or {labels.BEST, "zoe"} & set(names):
        raise InputError(
            f"teachers need distinct names other than best and zoe, not {', '.join(names)}"
        )
    return {name: open_estimator(spec) for name, spec in zip(names, specs, strict=True)}


def _name(spec: str) -> str:
    teacher, path = spec.partition("=")[0], Path(spec).resolve()
    name = path.parent.name if path.stem == "checkpoint" else path.stem
    return teacher if teacher in TEACHERS else re.sub(r"[^\w-]", "-", name).lower()


class Footage:
    """A source's good frames, at the size that training uses."""

    def __init__(self, source: Source, stride: int = 1, calibration: Camera | None = None) -> None:
        self._source, self._stride, self._calibration = source, stride, calibration
        self._recorded: Camera | None = None
        self.is_timed = source.rate is not None
        self.skipped = 0

    def __iter__(self) -> Iterator[tuple[str, Bytes]]:
        return ((frame.name, frame.rgb) for frame in self.frames())

    def camera(self, size: Size) -> Camera | None:
        """The calibration that was given, or else a bag's latest if it fits."""
        if self._calibration:
            return fitted_to(self._calibration, size)
        if self._recorded:
            with suppress(InputError):
                return fitted_to(self._recorded, size)
        return None

    def frames(self) -> Iterator[Frame]:
        for event in self._source.events(Selection(stride=self._stride)):
            if isinstance(event, Frame):
                yield event._replace(rgb=shrunk(event.rgb))
            elif isinstance(event, InputError):
                self._skip(event)
            elif event.topic == "camera_info":
                with suppress(InputError):  # an uncalibrated camera sends zeros
                    self._recorded = camera_of(event.message)
        for loss in self._source.losses():
            self._skip(loss)

    def _skip(self, fault: object) -> None:
        log.warning("skipped %s", fault)
        self.skipped += 1

    def copy_maps(self, name: str, image: Path) -> None:
        """Bring along the masks and labels that an image already has."""
        if isinstance(self._source, ImageSource):
            for ending in ("water.png", "zoe.png"):
                if (original := rgbd.beside(self._source.paths[name], ending)).exists():
                    with atomic(rgbd.beside(image, ending)) as partial:
                        shutil.copyfile(original, partial)


def label(
    footage: Footage,
    chosen: Iterable[tuple[str, Bytes]],
    teachers: dict[str, Estimator],
    folder: Path,
    deadline: float | None = None,
    at_least: int = 0,
) -> list[Path]:
    """Label what is not labelled yet, until `time.monotonic()` passes the deadline."""
    images: list[Path] = []
    for name, rgb in tqdm(chosen, unit="frame", disable=None):
        if deadline and time.monotonic() > deadline and len(images) >= at_least:
            break
        image = folder / f"{name}.jpg"
        if not image.exists():
            footage.copy_maps(name, image)
            write_image(image, rgb)
        for teacher, estimator in teachers.items():
            if not labels.depth_path(image, teacher).exists():
                estimate = estimator(rgb, Camera.from_field_of_view(*size_of(rgb)))
                if estimate.depth is None or estimate.normals is None:
                    raise InputError(f"{teacher} gives no depth, so it cannot teach")
                labels.write_label(image, teacher, estimate.depth, estimate.normals)
        images.append(image)
    if not images:
        raise InputError("the footage has no readable frame")
    return images
