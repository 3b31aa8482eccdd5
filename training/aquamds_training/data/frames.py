"""The frames of a recipe's source, decoded once and kept."""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera, frames
from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.errors import InputError, about
from aquamds_ros.offline.pictures import find_pictures, read_map, read_picture
from aquamds_synthesis import rgbd
from aquamds_synthesis.wide.single import LEVEL
from aquamds_training import labels
from aquamds_training.recipe import Source

LONGEST_SIDE = 512
_KEPT_BYTES = 2.4e9  # for each source; frames past it are decoded each time


class Frame(NamedTuple):
    """The maps cover the picture, at any size."""

    picture: Bytes
    depth: Floats  # NaN where unknown, inf on open water
    camera: Camera
    pose: Floats = LEVEL
    normals: Floats | None = None  # a teacher's; otherwise they follow from the depth
    knows_water: bool = True  # whether finite depth means a surface


def split(pictures: list[Path], held_out: float) -> tuple[list[Path], list[Path]]:
    """Neighbouring shots look alike, so what is held out is one run at the end of each folder."""
    kept, held = [], []
    for _, group in itertools.groupby(pictures, lambda path: path.parent):
        members = list(group)
        cut = len(members) - int(len(members) * held_out)
        kept += members[:cut]
        held += members[cut:]
    return kept, held


def shrunk(picture: Bytes, longest: int = LONGEST_SIDE) -> Bytes:
    scale = longest / max(picture.shape[:2])
    if scale >= 1:
        return picture
    return frames.shrink(
        picture, (max(1, round(picture.shape[1] * scale)), max(1, round(picture.shape[0] * scale)))
    )


def _simulated(picture: Path, depth: Path, /) -> Frame:
    clean = read_picture(rgbd.beside(picture, "clean.png"))
    pose = np.array(json.loads(rgbd.beside(picture, "json").read_bytes())["pose"])
    metres = np.nan_to_num(rgbd.read_depth(depth), nan=np.inf)
    return Frame(clean, metres, rgbd.read_camera(picture, frames.size_of(clean)), pose)


def _in_air(picture: Path, depth: Path, /) -> Frame:
    clean = shrunk(read_picture(picture))
    with about(depth):
        metres = rgbd.filled(rgbd.read_depth(depth), frames.size_of(clean))
    return Frame(
        clean, metres * (2.5 / np.median(metres)), Camera.from_field_of_view(*frames.size_of(clean))
    )


def _photo(picture: Path, label: Path, /) -> Frame:
    rgb, depth = shrunk(read_picture(picture)), labels.read_label(label) * 2.5
    mask, normals = rgbd.beside(picture, "water.png"), label.with_suffix(".normals.png")
    if mask.exists():
        water = cv2.resize(read_map(mask), frames.size_of(depth)) > 127
        depth[np.isinf(depth)] = np.nan
        depth[water] = np.inf
    return Frame(
        rgb,
        depth,
        Camera.from_field_of_view(*frames.size_of(rgb)),
        normals=cv2.resize(rgbd.read_normals(normals), (128, 96)) if normals.exists() else None,
        knows_water=mask.exists() or bool(np.isinf(depth).any()),
    )


def _as_clean(photo: Frame) -> Frame | None:
    """A photo with its last cast removed, if it has detail and live red all over, and no water."""
    regions = cv2.resize(photo.picture, (4, 3), interpolation=cv2.INTER_AREA).reshape(-1, 3) + 8.0
    small = cv2.resize(photo.picture, (64, 48)).reshape(-1, 3)
    redness = regions[:, 0] / regions[:, 1:].max(1)
    detail = np.abs(cv2.Laplacian(cv2.resize(photo.picture, (128, 96))[..., 1], cv2.CV_32F))
    murky = np.percentile(cv2.blur(detail, (15, 15)), 20) < 12 or small.mean() < 55
    if (
        murky
        or np.isinf(photo.depth).mean() > 0.03
        or redness.min() < 0.45
        or redness.mean() < 0.72
    ):
        return None
    black = 0.7 * np.percentile(small, 0.5, axis=0)
    mean = small.mean(0) - black
    gains = (mean.mean() * np.array([1.04, 1.0, 0.91]) / mean) ** 0.85 * 255 / (255 - black.mean())
    return photo._replace(picture=((photo.picture - black) * gains).clip(0, 255).astype(np.uint8))


class Frames:
    def __init__(self, source: Source) -> None:
        folder = Path(source.folder)
        if source.kind in ("simulated", "rgbd"):
            pairs = dict(rgbd.find_pairs(folder, None).values())
            self._read, wanted = (
                _simulated if source.kind == "simulated" else _in_air,
                "N.depth.png",
            )
        else:
            pairs = {p: labels.depth_path(p, source.labels) for p in find_pictures(folder).values()}
            self._read, wanted = _photo, labels.depth_path(Path("N"), source.labels).name
        self._pairs = [
            (p, pairs[p]) for p in split(list(pairs), source.held_out)[0] if pairs[p].exists()
        ]
        self._kept: dict[int, Frame] = {}
        self._bytes = 0
        if source.kind == "clear":
            cleaned = ((pair, _as_clean(_photo(*pair))) for pair in self._pairs)
            clear = [(pair, frame) for pair, frame in cleaned if frame]
            self._pairs = [pair for pair, _ in clear]
            self._kept = {index: frame for index, (_, frame) in enumerate(clear)}
        if not self._pairs:
            raise InputError(
                f"{folder} holds no {source.kind} frames: pictures with {wanted} beside them"
            )

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> Frame:
        if index in self._kept:
            return self._kept[index]
        frame = self._read(*self._pairs[index])
        self._bytes += frame.picture.nbytes + frame.depth.nbytes
        if self._bytes < _KEPT_BYTES:
            self._kept[index] = frame
        return frame
