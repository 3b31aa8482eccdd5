"""Labels real photos, and zoomed and turned crops of them afresh, with our own teacher.

A crop's own label differs from that part of the whole photo's: it has more detail, and no horizon
that the crop cannot see. OUT/whole gets each photo, OUT/crops the crops, and OUT/down both for
down-looking photos, which training can turn any way up. Run it again to resume.
"""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import BatchSampler, DataLoader, Dataset
from tqdm import tqdm

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io.images import find_images, read_image, write_image
from aquamds_synthesis import rgbd
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_synthesis.tensors import resize, to_batch
from aquamds_training import checkpoints, labels
from aquamds_training.data.samples import shrunk, split
from aquamds_training.data.variety import copies, variety
from aquamds_training.devices import best_device
from aquamds_training.teachers.checkpoint import with_mirror

_WIDTH = 352  # of a crop
_BATCH = {"cpu": 4, "cuda": 96}
_SMALLEST = 0.45  # of the largest crop that fits; the photos are too small for more zoom
_SURE, _MOSTLY = 2.0, 0.9  # a logit of open water, and the share of an image that must reach it


class Job(NamedTuple):
    photo: Path
    target: Path
    seed: int | None  # None for the whole photo
    down_looking: bool


def draw_window(rng: Rng, photo: Size, down_looking: bool) -> tuple[Floats, Size]:
    """The affine map from a crop's pixels to the photo's, and the crop's size."""
    size = _WIDTH, round(_WIDTH / log_uniform(rng, 1.2, 1.7))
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
        return to_batch([shrink(rgb, MAP_SIZE)])[0]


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


def _write_label(job: Job, log_depth: Floats, water_logit: Floats) -> None:
    """A photo's own mask outranks the teacher's, which is kept only if it is sure of it."""
    mask, zoe = rgbd.beside(job.target, "water.png"), labels.depth_path(job.photo, "zoe")
    if not mask.exists() and (np.abs(water_logit) > _SURE).mean() > _MOSTLY:
        write_image(mask, (water_logit > 0) * np.uint8(255))
    depth = np.exp(log_depth)
    # The two teachers' errors differ. But ZoeDepth tilts a view from above like a floor ahead.
    if job.seed is None and zoe.exists() and not job.down_looking:
        depth = np.sqrt(depth * cv2.resize(labels.read_label(zoe), labels.SIZE))
    labels.write_label(job.target, labels.BEST, depth)


@torch.no_grad()
def label_crops(jobs: list[Job], teacher: nn.Module, loaders: int = 0) -> None:
    jobs = [job for job in jobs if not labels.depth_path(job.target, labels.BEST).exists()]
    device = best_device()
    teacher.to(device)
    groups = list(BatchSampler(range(len(jobs)), _BATCH[device.type], drop_last=False))
    loader = DataLoader(_Crops(jobs), batch_sampler=groups, num_workers=loaders)
    with ThreadPoolExecutor() as pool:
        for group, images in zip(tqdm(groups, mininterval=5), loader, strict=True):
            maps = resize(with_mirror(teacher, images.to(device)), labels.SIZE[::-1]).cpu().numpy()
            list(pool.map(_write_label, [jobs[index] for index in group], maps[:, 0], maps[:, 1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=40_000)
    parser.add_argument("--down-looking", nargs="*", default=[], help="subfolders of seabed only")
    parser.add_argument("--exclude", type=Path, help="scoring images, whose copies are left out")
    parser.add_argument("--held-out", type=float, default=0.1, help="as in a recipe")
    parser.add_argument("--teacher", type=Path, required=True, help="a run of teacher.yaml")
    parser.add_argument("--loaders", type=int, default=0)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    photos = [photo for folder in args.folders for photo in find_images(folder).values()]
    photos = split(photos, args.held_out)[0]
    if args.exclude:
        excluded = copies(photos, list(find_images(args.exclude).values()))
        photos = [photo for photo in photos if photo not in excluded]
    jobs = plan(photos, args.crops, args.down_looking, args.output)
    label_crops(jobs, checkpoints.load_network(args.teacher)[0], args.loaders)


if __name__ == "__main__":
    main()
