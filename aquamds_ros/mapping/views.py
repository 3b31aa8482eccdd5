"""The frames that a map is made from. They are kept on disk, so that memory does not grow."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.files import atomic
from aquamds_ros.io.images import read_image, write_image


@dataclass(frozen=True)
class View:
    """A photo, or a keyframe that is far enough from the last one."""

    id: int  # from 1, in the input's order; also its id in COLMAP
    name: str
    time: float  # as trajectory.tum has it
    position: float  # seconds from the start of a recording
    segment: int | None  # of the odometry; None for a photo, and while tracking was lost


def save_arrays(path: Path, **arrays: Floats) -> None:
    with atomic(path) as partial:
        np.savez(partial, **arrays)  # type: ignore[arg-type]


def load_arrays(path: Path, *names: str) -> list[Floats]:
    with np.load(path) as arrays:
        return [arrays[name] for name in names]


class ViewStore:
    """Each view has an enhanced image and named arrays. Pixels are those of the working camera.

    grey                      the tracking image
    log_depth, std            the network's prior
    keypoints, descriptors    SIFT
    track_ids, track_pixels, track_points, world_from_camera      the odometry's state
    frame_times, frame_counts, frame_ids, frame_pixels            tracks of the frames before it
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        found = (View(**json.loads(path.read_text())) for path in folder.glob("[0-9]*.json"))
        self._views = sorted(found, key=lambda view: view.id)

    def __len__(self) -> int:
        return len(self._views)

    def __iter__(self) -> Iterator[View]:
        return iter(self._views)

    def __getitem__(self, view_id: int) -> View:
        return self._views[view_id - 1]

    def path(self, view_id: int, suffix: str) -> Path:
        return self.folder / f"{view_id:06}{suffix}"

    def add(self, view: View, enhanced: Bytes, **arrays: Floats) -> None:
        write_image(self.path(view.id, ".jpg"), enhanced)
        save_arrays(self.path(view.id, ".npz"), **arrays)
        with atomic(self.path(view.id, ".json")) as partial:  # last, as it marks the view whole
            partial.write_text(json.dumps(asdict(view)))
        self._views.append(view)

    def read(self, view_id: int, *names: str) -> list[Floats]:
        return load_arrays(self.path(view_id, ".npz"), *names)

    def enhanced(self, view_id: int) -> Bytes:
        return read_image(self.path(view_id, ".jpg"))
