"""The frames of a recipe's source, decoded once and kept."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.core.images import shrink
from aquamds_ros.io.images import find_images, read_image
from aquamds_synthesis import rgbd
from aquamds_synthesis.rgbd import NOMINAL_DEPTH
from aquamds_synthesis.wide.single import LEVEL
from aquamds_training import labels
from aquamds_training.data.particles import FAINTEST, without_particles
from aquamds_training.data.variety import variety
from aquamds_training.recipe import DatasetConfig

LONGEST_SIDE = 512
_FEWEST_PARTICLE_PIXELS = 150  # in a photo whose particles are worth reusing
_KEPT_BYTES = 2.4e9  # for each source; frames past it are decoded each time


class Sample(NamedTuple):
    """The maps cover the image, at any size."""

    image: Bytes
    depth: Floats  # NaN where unknown, inf on open water
    camera: Camera
    pose: Floats = LEVEL
    normals: Floats | None = None  # a teacher's; otherwise they follow from the depth
    knows_water: bool = True  # whether finite depth means a surface
    calibrated: bool = True  # false if the lens is a guess that nothing else rests on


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
        clean,
        metres * (NOMINAL_DEPTH / np.median(metres)),
        Camera.from_field_of_view(*size_of(clean)),
    )


def _photo(image: Path, label: Path, /) -> Sample:
    photo = read_image(image)
    rgb, depth = shrunk(photo), labels.read_label(label) * NOMINAL_DEPTH
    water, normals = rgbd.read_water(image, size_of(depth)), label.with_suffix(".normals.png")
    if water is not None:
        depth[np.isinf(depth)] = np.nan
        depth[water] = np.inf
    return Sample(
        rgb,
        depth,
        rgbd.read_camera(image, size_of(photo)).resized(size_of(rgb)),
        normals=cv2.resize(rgbd.read_normals(normals), (128, 96)) if normals.exists() else None,
        knows_water=water is not None or bool(np.isinf(depth).any()),
        calibrated=normals.exists() or rgbd.beside(image, "json").exists(),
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


def _for_snow(image: Path) -> tuple[Sample, Bytes]:
    """A photo without its particles, and the light that they had added."""
    rgb = shrunk(read_image(image))
    water = rgbd.read_water(image, size_of(rgb))
    clean, flat = without_particles(rgb, water), np.full((2, 2), NOMINAL_DEPTH, np.float32)
    return Sample(clean, flat, Camera.from_field_of_view(*size_of(rgb))), cv2.subtract(rgb, clean)


class Samples:
    """With `for_snow`, photos need no labels, and their particles are moved to `particles`."""

    def __init__(self, source: DatasetConfig, for_snow: bool = False) -> None:
        folder, for_snow = Path(source.folder), for_snow and source.kind == "photos"
        if source.kind in ("simulated", "rgbd"):
            pairs = dict(rgbd.find_pairs(folder, None).values())
            self._read = _simulated if source.kind == "simulated" else _in_air
            wanted = "N.depth.png"
        else:
            photos = find_images(folder).values()
            pairs = {p: p if for_snow else labels.depth_path(p, source.labels) for p in photos}
            self._read, wanted = _photo, labels.depth_path(Path("N"), source.labels).name
        self.pairs = [
            (p, pairs[p]) for p in split(list(pairs), source.held_out)[0] if pairs[p].exists()
        ]
        self._kept: dict[int, Sample] = {}
        self._bytes = 0
        self.particles: list[Bytes] = []
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            if source.kind == "clear":
                cleaned = pool.map(lambda pair: _as_clean(_photo(*pair)), self.pairs)
                clear = {pair: one for pair, one in zip(self.pairs, cleaned, strict=True) if one}
                self.pairs, self._kept = list(clear), dict(enumerate(clear.values()))
            elif for_snow:
                for index, (one, light) in enumerate(pool.map(_for_snow, dict(self.pairs))):
                    self._kept[index] = one
                    if (light[::2, ::2, 1] > FAINTEST).sum() * 4 > _FEWEST_PARTICLE_PIXELS:
                        self.particles.append(light)
        if not self.pairs:
            raise InputError(
                f"{folder} holds no {source.kind} frames: images with {wanted} beside them"
            )

    @cached_property
    def variety(self) -> Floats:
        return variety([image for image, _ in self.pairs])

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Sample:
        if index in self._kept:
            return self._kept[index]
        frame = self._read(*self.pairs[index])
        self._bytes += frame.image.nbytes + frame.depth.nbytes
        if self._bytes < _KEPT_BYTES:
            self._kept[index] = frame
        return frame
