"""Labels zoomed and turned crops of real photos afresh, with ZoeDepth.

A crop's own label differs from that part of the whole photo's: it has more detail, and no horizon
that the crop cannot see. OUT/whole gets each photo, with its own label if it has one, and
OUT/crops gets the crops. Down-looking photos and their crops go to OUT/down, so that training can
turn them any way up. Run it again to resume.
"""

import argparse
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.files import atomic
from aquamds_ros.io.images import find_images, read_image, write_image
from aquamds_synthesis import rgbd
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_training import labels
from aquamds_training.data.samples import shrunk, split
from aquamds_training.data.variety import copies, variety
from aquamds_training.teachers.hugging_face import ZoeDepth

_BATCH = 32
_SMALLEST = 0.45  # of the largest crop that fits; the photos are too small for more zoom


class Job(NamedTuple):
    photo: Path
    target: Path
    seed: int | None  # None for the whole photo
    down_looking: bool


def draw_window(rng: Rng, photo: Size, down_looking: bool) -> tuple[Floats, Size]:
    """The affine map from a crop's pixels to the photo's, and the crop's size."""
    size = ZoeDepth.SIZE[0], round(ZoeDepth.SIZE[0] / log_uniform(rng, 1.2, 1.7))
    angle = rng.uniform(0, math.tau) if down_looking else sometimes(rng, 0.5, rng.normal(0, 0.2))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    turn[:, 0] *= rng.choice([-1, 1])
    reach, room = np.abs(turn) @ size / 2, (np.array(photo) - 1) / 2
    zoom = (room / reach).min() * _SMALLEST ** rng.random() ** 1.3
    centre = room + rng.uniform(-1, 1, 2) * (room - zoom * reach)
    return np.column_stack([zoom * turn, centre - zoom * turn @ (np.array(size) - 1) / 2]), size


class _Crops(Dataset[Tensor]):
    """Writes each crop with its mask, and returns the teacher's input."""

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs

    def __getitem__(self, index: int) -> Tensor:
        job = self._jobs[index]
        rgb = shrunk(read_image(job.photo))
        mask = rgbd.read_water(job.photo, size_of(rgb))
        if job.down_looking:
            mask = np.zeros(rgb.shape[:2], bool)
        water: Bytes | None = None if mask is None else mask * np.uint8(255)
        if job.seed is not None:
            window = draw_window(np.random.default_rng(job.seed), size_of(rgb), job.down_looking)
            rgb = cv2.warpAffine(rgb, *window, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
            if water is not None:
                water = cv2.warpAffine(water, *window, flags=cv2.WARP_INVERSE_MAP)
        write_image(job.target, rgb)
        if water is not None:
            write_image(rgbd.beside(job.target, "water.png"), cv2.resize(water, labels.SIZE))
        return ZoeDepth.prepared(rgb)


def plan(photos: list[Path], count: int, down_looking: list[str], output: Path) -> list[Job]:
    """Each photo whole, then crops in proportion to how unlike the other photos it is."""
    weights = variety(photos)
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())
    wanted = [(photo, "whole", None) for photo in photos]
    cropped = [(photos[index], "crops", seed) for seed, index in enumerate(chosen)]
    return [
        Job(
            photo,
            output
            / ("down" if photo.parent.name in down_looking else part)
            / photo.parent.name
            / (f"{photo.stem}.jpg" if seed is None else f"crop-{seed}.jpg"),
            seed,
            photo.parent.name in down_looking,
        )
        for photo, part, seed in (*wanted, *cropped)
    ]


def _copy_labelled(job: Job) -> None:
    job.target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(job.photo, job.target)
    for ending in ("water.png", "zoe.png"):
        if (path := rgbd.beside(job.photo, ending)).exists():
            with atomic(rgbd.beside(job.target, ending)) as partial:
                shutil.copyfile(path, partial)


def label_crops(jobs: list[Job], weights: str, loaders: int) -> None:
    for job in jobs:
        if job.seed is None and labels.depth_path(job.photo, "zoe").exists():
            _copy_labelled(job)
    jobs = [job for job in jobs if not labels.depth_path(job.target, "zoe").exists()]
    if not jobs:
        return
    teacher = ZoeDepth(weights)
    jobs.sort(key=lambda job: (job.seed is not None, job.down_looking))
    groups = [range(at, min(at + _BATCH, len(jobs))) for at in range(0, len(jobs), _BATCH)]
    loader = DataLoader(_Crops(jobs), batch_sampler=list(map(list, groups)), num_workers=loaders)
    with ThreadPoolExecutor(4) as pool:
        written = []
        for group, pixels in zip(tqdm(groups, mininterval=5), loader, strict=True):
            depth = teacher.depths(pixels, labels.SIZE)
            # The teacher expects the top of an image to be far. Seen from above, there is no top.
            if rows := [row for row, index in enumerate(group) if jobs[index].down_looking]:
                turned = teacher.depths(pixels[rows].flip(2, 3), labels.SIZE).flip(1, 2)
                depth[rows] = (depth[rows] * turned).sqrt()
            written += [
                pool.submit(labels.write_label, jobs[index].target, "zoe", values)
                for index, values in zip(group, depth.cpu().numpy(), strict=True)
            ]
        for future in written:
            future.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=40_000)
    parser.add_argument("--down-looking", nargs="*", default=[], help="subfolders of seabed only")
    parser.add_argument("--exclude", type=Path, help="scoring images, whose copies are left out")
    parser.add_argument("--held-out", type=float, default=0.1, help="as in a recipe")
    parser.add_argument("--weights", default="Intel/zoedepth-nyu-kitti")
    parser.add_argument("--loaders", type=int, default=0)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    photos = [photo for folder in args.folders for photo in find_images(folder).values()]
    photos = split(photos, args.held_out)[0]
    if args.exclude:
        excluded = copies(photos, list(find_images(args.exclude).values()))
        photos = [photo for photo in photos if photo not in excluded]
    jobs = plan(photos, args.crops, args.down_looking, args.output)
    label_crops(jobs, args.weights, args.loaders)


if __name__ == "__main__":
    main()
