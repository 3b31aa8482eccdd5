"""Runs teachers over footage, into a folder of pictures with their labels."""

import logging
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from aquamds_ros import Camera, frames
from aquamds_ros.arrays import Bytes
from aquamds_ros.errors import InputError
from aquamds_ros.files import atomic
from aquamds_ros.offline.pictures import write_picture
from aquamds_ros.offline.sources import Frame, Pictures, Selection, Source
from aquamds_synthesis import rgbd
from aquamds_training import labels
from aquamds_training.data.frames import shrunk
from aquamds_training.estimators import TEACHERS, Estimator, open_estimator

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

    def __init__(self, source: Source, stride: int = 1) -> None:
        self._source, self._stride = source, stride
        self.skipped = 0

    def __iter__(self) -> Iterator[tuple[str, Bytes]]:
        for event in self._source.events(Selection(stride=self._stride)):
            if isinstance(event, Frame):
                yield event.name, shrunk(event.rgb)
            elif isinstance(event, InputError):
                self._skip(event)
        for loss in self._source.losses():
            self._skip(loss)

    def _skip(self, fault: object) -> None:
        log.warning("skipped %s", fault)
        self.skipped += 1

    def copy_maps(self, name: str, picture: Path) -> None:
        """Bring along the masks and labels that a picture already has."""
        if isinstance(self._source, Pictures):
            for ending in ("water.png", "zoe.png"):
                if (original := rgbd.beside(self._source.paths[name], ending)).exists():
                    with atomic(rgbd.beside(picture, ending)) as partial:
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
    pictures: list[Path] = []
    for name, rgb in tqdm(chosen, unit="frame", disable=None):
        if deadline and time.monotonic() > deadline and len(pictures) >= at_least:
            break
        picture = folder / f"{name}.jpg"
        if not picture.exists():
            footage.copy_maps(name, picture)
            write_picture(picture, rgb)
        for teacher, estimator in teachers.items():
            if not labels.depth_path(picture, teacher).exists():
                estimate = estimator(rgb, Camera.from_field_of_view(*frames.size_of(rgb)))
                if estimate.depth is None or estimate.normals is None:
                    raise InputError(f"{teacher} gives no depth, so it cannot teach")
                labels.write_label(picture, teacher, estimate.depth, estimate.normals)
        pictures.append(picture)
    if not pictures:
        raise InputError("the footage has no readable frame")
    return pictures
