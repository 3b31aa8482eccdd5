"""Training batches. A step's batch depends only on the recipe, the step and the rank."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_synthesis import phiswid, rgbd, spectra
from aquamds_synthesis.draws import Rng, log_uniform
from aquamds_synthesis.rgbd import NOMINAL_DEPTH
from aquamds_synthesis.tensors import from_channels_last
from aquamds_synthesis.wide.conditions import Conditions, draw_conditions, preset
from aquamds_synthesis.wide.single import typical_range
from aquamds_synthesis.wide.water import Scenes, submerge
from aquamds_training import labels
from aquamds_training.data import degrade
from aquamds_training.data.crops import Crop, draw_crop
from aquamds_training.data.overlays import draw_overlay, overlaid, overlaid_depth
from aquamds_training.data.particles import drawn_particles, real_particles, with_look_alikes
from aquamds_training.data.samples import Samples
from aquamds_training.recipe import DatasetConfig, Recipe

UNDECIDED = 0.4  # the open-water target where nothing at all is seen: it may be silt, or a wall
CAMERA_FACTOR = 2  # the snow finder is judged on images with this many times its own resolution
_WIDE = ("wide", "clear", "lamps")
# Items take turns among a large source's shards. With 12 loaders, each then reads only one shard.
_SHARDS, _SMALLEST_SHARD = 12, 100


class Part(NamedTuple):
    """One source's crops, as a loader process hands them over: channels last.

    What a source does not have is empty.
    """

    source: DatasetConfig
    image: Tensor
    before_snow: Tensor  # the paper mode is made on the CPU
    after_snow: Tensor
    depth: Tensor
    intrinsics: Tensor  # fx, fy, cx, cy
    normals: Tensor
    pose: Tensor
    knows_water: Tensor
    overlays: Tensor  # for the first few crops
    particles: Tensor  # real ones, for the snow finder
    conditions: list[Conditions]


class Batch(NamedTuple):
    """Maps are B x C x H x W, and weights B x 1 x 1 x 1."""

    image: Tensor
    target: Tensor  # the clean image; for the snow finder, the image without its snow
    depth: Tensor  # NaN where unknown, inf on open water
    water: Tensor  # NaN where unknown
    rays: Tensor
    normals: Tensor  # zeros unless a teacher gave them
    depth_weight: Tensor
    exact: Tensor  # 1 where depth is true, 0 where it is a pseudo-label
    has_target: Tensor
    colour_weight: Tensor


class Batches(Dataset[list[Part]]):
    """An item holds the crops of `batches_at_once` steps."""

    def __init__(self, recipe: Recipe, rank: int = 0, ranks: int = 1) -> None:
        self._recipe, self._rank, self._ranks = recipe, rank, ranks
        self._snow_only = recipe.network == "snow"
        factor = CAMERA_FACTOR if self._snow_only else 1
        self._size = recipe.size[0] * factor, recipe.size[1] * factor
        keys = [(s.kind, s.folder, s.labels, s.held_out) for s in recipe.data]
        shared = {
            key: Samples(source, self._snow_only)
            for key, source in dict(zip(keys, recipe.data, strict=True)).items()
        }
        self._samples = [shared[key] for key in keys]
        self._particles = [layer for samples in shared.values() for layer in samples.particles]
        self.files = [path for one in shared.values() for pair in one.pairs for path in pair]

    def __getitem__(self, item: int) -> list[Part]:
        """The work that needs no tensor library, for a loader process to do."""
        recipe = self._recipe
        rng = np.random.default_rng((recipe.seed, self._rank, item, 0))
        # Counts are rounded up or down together, so that their sum is the same in every batch.
        ends = np.cumsum([0, *(source.count for source in recipe.data)])
        ends = ends * recipe.batch_factor * recipe.batches_at_once
        counts = np.diff((ends.round(6) + rng.random()).astype(int))
        return [self._part(rng, item, number, n) for number, n in enumerate(counts) if n]

    def _part(self, rng: Rng, item: int, number: int, count: int) -> Part:
        source, samples, size = self._recipe.data[number], self._samples[number], self._size
        # Each process has a share of the samples, so that they do not all keep the same in memory.
        share = range(self._rank % len(samples), len(samples), self._ranks)
        if len(share) > _SHARDS * _SMALLEST_SHARD:
            share = share[item % _SHARDS :: _SHARDS]
        chances = samples.variety[share] if source.by_variety else None
        drawn = rng.choice(share, count, p=None if chances is None else chances / chances.sum())
        chosen = [samples[index] for index in drawn]
        crops = [
            draw_crop(rng, sample, size, source.turned, source.zoom, self._snow_only)
            for sample in chosen
        ]
        if source.kind == "simulated":
            crops = [crop._replace(image=degrade.repainted(rng, crop.image)) for crop in crops]
        particles = []
        if self._snow_only:
            crops = [crop._replace(image=with_look_alikes(rng, crop.image)) for crop in crops]
            particles = [real_particles(rng, self._particles, size) for _ in crops]
        pairs, conditions, normals = [], [], []
        if source.water == "paper":
            pairs = [_paper_pair(rng, crop, source.snow, self._snow_only) for crop in crops]
        elif source.water in _WIDE:
            waters = (draw_conditions(rng, typical_range(crop.depth)) for crop in crops)
            conditions = [preset(one, source.water) for one in waters]
        if any(crop.normals is not None for crop in crops):
            unknown = np.zeros((*size[::-1], 3), np.float32)
            normals = [unknown if crop.normals is None else crop.normals for crop in crops]
        return Part(
            source,
            _stacked([crop.image for crop in crops]),
            _stacked([pair[0] for pair in pairs]),
            _stacked([pair[1] for pair in pairs]),
            _stacked([crop.depth[..., None] for crop in crops]),
            torch.tensor([list(rgbd.intrinsics(crop.camera).values()) for crop in crops]).float(),
            _stacked(normals),
            _stacked([crop.pose for crop in crops]),
            torch.tensor([sample.knows_water for sample in chosen]),
            _stacked(
                [draw_overlay(rng, size) for _ in range(rng.binomial(count, source.overlays))]
            ),
            _stacked(particles),
            conditions,
        )

    def finish(self, parts: list[Part], item: int, device: torch.device) -> list[Batch]:
        """Add water, on the training device."""
        rng = np.random.default_rng((self._recipe.seed, self._rank, item, 1))
        batches = [self._finish(rng, part, device) for part in parts]
        batch = Batch(*map(torch.cat, zip(*batches, strict=True)))
        if side := self._recipe.patch:
            left, top = (rng.integers(max(1, length - side + 1)) for length in self._size)
            window = np.s_[..., top : top + side, left : left + side]
            batch = Batch(*(x[window] if x.shape[3] > 1 else x for x in batch))
        steps = self._recipe.batches_at_once
        return [Batch(*(x[step::steps] for x in batch)) for step in range(steps)]

    def _finish(self, rng: Rng, part: Part, device: torch.device) -> Batch:
        source = part.source

        def sent(values: Tensor) -> Tensor:
            return from_channels_last(values.to(device, non_blocking=True)).contiguous()

        image = target = sent(part.image)
        depth, rays = sent(part.depth), _rays(part.intrinsics.to(device), self._size)
        snowy = source.snow and not self._snow_only  # the snow finder's is added last
        if source.water in _WIDE:
            conditions = [c if snowy else replace(c, snow=0.0) for c in part.conditions]
            scenes = Scenes(
                image, depth.nan_to_num(NOMINAL_DEPTH, torch.inf), rays, part.pose.to(device)
            )
            image, target, open_water = submerge(scenes, conditions, rng)
            depth = depth.masked_fill(open_water, torch.inf)
        elif source.water == "paper":
            image = sent(part.after_snow)
        elif source.water == "blank":
            image = target = degrade.blank(rng, image, snowy)
        elif source.water == "jitter":
            image = degrade.jitter(rng, image, depth)
        if self._snow_only and source.water == "paper":
            target = sent(part.before_snow)
        elif self._snow_only:
            light = drawn_particles(rng, image, CAMERA_FACTOR) + sent(part.particles)
            image, target = (image + light * source.snow).clamp(max=1), image

        hidden = torch.zeros_like(depth, dtype=torch.bool)
        if covered := len(part.overlays):
            overlays = sent(part.overlays)
            image, target = (
                torch.cat([overlaid(x[:covered], overlays), x[covered:]]) for x in (image, target)
            )
            depth[:covered], hidden[:covered] = overlaid_depth(depth[:covered], overlays)
        water = depth.isinf().float()
        unseen = (water.mean((1, 2, 3), keepdim=True) > 0.98) | (source.water == "blank") | hidden
        unknown = depth.isnan() | ~part.knows_water.to(device).view(-1, 1, 1, 1)
        water = water.masked_fill(unknown, torch.nan).masked_fill(unseen, UNDECIDED)
        weights = (
            source.depth_weight,
            source.kind == "simulated" or source.labels == labels.MEASURED,
            source.kind != "photos",
            source.colour_weight,
        )
        filled = (image.new_full((len(image), 1, 1, 1), weight) for weight in weights)
        normals = sent(part.normals) if len(part.normals) else torch.zeros_like(image)
        return Batch(image, target, depth, water, rays, normals, *filled)


def _stacked(arrays: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(arrays)) if arrays else torch.empty(0)


def _rays(intrinsics: Tensor, size: Size) -> Tensor:
    fx, fy, cx, cy = intrinsics.T[..., None, None]
    x, y = (torch.arange(side, device=intrinsics.device) for side in size)
    return torch.stack(torch.broadcast_tensors((x - cx) / fx, (y[:, None] - cy) / fy), 1)


def _paper_pair(rng: Rng, crop: Crop, snow: bool, close_up: bool) -> tuple[Bytes, Bytes]:
    """The crop in PHISWID's water, without and with its snow."""
    cameras = spectra.plausible_cameras()
    depth = np.nan_to_num(crop.depth, nan=NOMINAL_DEPTH).clip(max=20)
    shifted = phiswid.shift_colours(crop.image, depth, phiswid.draw_shift(rng, cameras), cameras)
    snowy = shifted
    if snow:
        # Particles have a fixed size in pixels, so they are made as if for a larger image.
        height, width = depth.shape
        zoom = log_uniform(rng, 0.4, 1.2) if close_up else log_uniform(rng, 384, 800) / width
        size = round(width * zoom), round(height * zoom)
        share = min(1.0, size[0] * size[1] / 384**2)
        particles = {
            kind: rows[: round(len(rows) * share)]
            for kind, rows in phiswid.draw_particles(rng, size).items()
        }
        snowy = (
            shifted + cv2.resize(phiswid.snow_layer(particles, size), (width, height))[..., None]
        )
    return cv2.convertScaleAbs(shifted), cv2.convertScaleAbs(snowy)
