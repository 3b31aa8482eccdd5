"""The frames of a recipe's source, decoded once and kept."""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import shrink
from aquamds_ros.io.images import find_images, read_image, read_map
from aquamds_synthesis import rgbd
from aquamds_synthesis.wide.single import LEVEL
from aquamds_training import labels
from aquamds_training.recipe import DatasetConfig

LONGEST_SIDE = 512
_KEPT_BYTES = 2.4e9  # for each source; frames past it are decoded each time


class Sample(NamedTuple):
    """The maps cover the image, at any size."""

    image: Bytes
    depth: Floats  # NaN where unknown, inf on open water
    camera: Camera
    pose: Floats = LEVEL
    normals: Floats | None = None  # a teacher's; otherwise they follow from the depth
    knows_water: bool = True  # whether finite depth means a surface


def split(images: list[Path], held_out: float) -> tuple[list[Path], list[Path]]:
    """Neighbouring shots look alike, so what is held out is one run at the end of each folder."""
    kept, held = [], []
    for _, group in itertools.groupby(images, lambda path: path.parent):
        members = list(group)
        cut = len(members) - int(len(members) * held_out)
        kept += members[:cut]
        held += members[cut:]
    return kept, held


def shrunk(image: Bytes, longest: int = LONGEST_SIDE) -> Bytes:
    scale = longest / max(image.shape[:2])
    if scale >= 1:
        return image
    return shrink(
        image, (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    )


def _simulated(image: Path, depth: Path, /) -> Sample:
    clean = read_image(rgbd.beside(image, "clean.png"))
    pose = np.array(json.loads(rgbd.beside(image, "json").read_bytes())["pose"])
    metres = np.nan_to_num(rgbd.read_depth(depth), nan=np.inf)
    return Sample(clean, metres, rgbd.read_camera(image, size_of(clean)), pose)


def _in_air(image: Path, depth: Path, /) -> Sample:
    clean = shrunk(read_image(image))
    with about(depth):
        metres = rgbd.filled(rgbd.read_depth(depth), size_of(clean))
    return Sample(
        clean, metres * (2.5 / np.median(metres)), Camera.from_field_of_view(*size_of(clean))
    )


def _photo(image: Path, label: Path, /) -> Sample:
    rgb, depth = shrunk(read_image(image)), labels.read_label(label) * 2.5
    mask, normals = rgbd.beside(image, "water.png"), label.with_suffix(".normals.png")
    if mask.exists():
        water = cv2.resize(read_map(mask), size_of(depth)) > 127
        depth[np.isinf(depth)] = np.nan
        depth[water] = np.inf
    return Sample(
        rgb,
        depth,
        Camera.from_field_of_view(*size_of(rgb)),
        normals=cv2.resize(rgbd.read_normals(normals), (128, 96)) if normals.exists() else None,
        knows_water=mask.exists() or bool(np.isinf(depth).any()),
    )


def _as_clean(photo: Sample) -> Sample | None:
    """A photo with its last cast removed, if it has detail and live red all over, and no water."""
    regions = cv2.resize(photo.image, (4, 3), interpolation=cv2.INTER_AREA).reshape(-1, 3) + 8.0
    small = cv2.resize(photo.image, (64, 48)).reshape(-1, 3)
    redness = regions[:, 0] / regions[:, 1:].max(1)
    detail = np.abs(cv2.Laplacian(cv2.resize(photo.image, (128, 96))[..., 1], cv2.CV_32F))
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
    return photo._replace(image=((photo.image - black) * gains).clip(0, 255).astype(np.uint8))


class Samples:
    def __init__(self, source: DatasetConfig) -> None:
        folder = Path(source.folder)
        if source.kind in ("simulated", "rgbd"):
            pairs = dict(rgbd.find_pairs(folder, None).values())
            self._read, wanted = (
                _simulated if source.kind == "simulated" else _in_air,
                "N.depth.png",
            )
        else:
            pairs = {p: labels.depth_path(p, source.labels) for p in find_images(folder).values()}
            self._read, wanted = _photo, labels.depth_path(Path("N"), source.labels).name
        self._pairs = [
            (p, pairs[p]) for p in split(list(pairs), source.held_out)[0] if pairs[p].exists()
        ]
        self._kept: dict[int, Sample] = {}
        self._bytes = 0
        if source.kind == "clear":
            cleaned = ((pair, _as_clean(_photo(*pair))) for pair in self._pairs)
            clear = [(pair, frame) for pair, frame in cleaned if frame]
            self._pairs = [pair for pair, _ in clear]
            self._kept = {index: frame for index, (_, frame) in enumerate(clear)}
        if not self._pairs:
            raise InputError(
                f"{folder} holds no {source.kind} frames: images with {wanted} beside them"
            )

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> Sample:
        if index in self._kept:
            return self._kept[index]
        frame = self._read(*self._pairs[index])
        self._bytes += frame.image.nbytes + frame.depth.nbytes
        if self._bytes < _KEPT_BYTES:
            self._kept[index] = frame
        return frame
