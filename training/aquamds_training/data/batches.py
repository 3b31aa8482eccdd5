"""Training batches. A step's batch depends only on the recipe, the step and the rank."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from aquamds_ros.core.arrays import Bytes
from aquamds_synthesis import phiswid, spectra
from aquamds_synthesis.draws import Rng, log_uniform
from aquamds_synthesis.tensors import from_channels_last
from aquamds_synthesis.wide.conditions import Conditions, draw_conditions
from aquamds_synthesis.wide.single import typical_range
from aquamds_synthesis.wide.water import Scenes, submerge
from aquamds_training.data import degrade
from aquamds_training.data.crops import Crop, draw_crop
from aquamds_training.data.samples import Samples
from aquamds_training.recipe import DatasetConfig, Recipe

UNDECIDED = 0.4  # the open-water target where nothing at all is seen: it may be silt, or a wall


class Part(NamedTuple):
    """One source's crops, as a loader process hands them over: channels last."""

    source: DatasetConfig
    image: Tensor
    before_snow: Tensor  # the paper mode is made on the CPU; otherwise these two are empty
    after_snow: Tensor
    depth: Tensor
    rays: Tensor
    normals: Tensor
    pose: Tensor
    knows_water: Tensor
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
    def __init__(self, recipe: Recipe, rank: int = 0, ranks: int = 1) -> None:
        self._recipe, self._rank, self._ranks = recipe, rank, ranks
        self._snow_only = recipe.network == "snow"
        keys = [(s.kind, s.folder, s.labels, s.held_out) for s in recipe.data]
        shared = {
            key: Samples(source)
            for key, source in dict(zip(keys, recipe.data, strict=True)).items()
        }
        self._frames = [shared[key] for key in keys]

    def __getitem__(self, step: int) -> list[Part]:
        """The work that needs no tensor library, for a loader process to do."""
        rng = np.random.default_rng((self._recipe.seed, self._rank, step, 0))
        # Counts are rounded up or down together, so that their sum is the same in every batch.
        ends = (
            np.cumsum([0, *(source.count for source in self._recipe.data)])
            * self._recipe.batch_factor
        )
        counts = np.diff((ends.round(6) + rng.random()).astype(int))
        return [self._part(rng, number, count) for number, count in enumerate(counts) if count]

    def _part(self, rng: Rng, number: int, count: int) -> Part:
        source, frames, size = self._recipe.data[number], self._frames[number], self._recipe.size
        # Each process has a share of the frames, so that they do not all keep the same in memory.
        share = range(self._rank % len(frames), len(frames), self._ranks)
        chosen = [frames[share[index]] for index in rng.integers(len(share), size=count)]
        crops = [draw_crop(rng, frame, size, source.turned, self._snow_only) for frame in chosen]
        if source.stretch != 1:
            crops = [
                crop._replace(depth=2.5 * (crop.depth / 2.5) ** source.stretch) for crop in crops
            ]
        if self._snow_only:
            crops = [crop._replace(image=degrade.roped(rng, crop.image)) for crop in crops]
        if source.kind == "simulated":
            crops = [crop._replace(image=degrade.repainted(rng, crop.image)) for crop in crops]
        image, *maps = (torch.from_numpy(np.stack(column)) for column in zip(*crops, strict=True))
        before = after = torch.empty(0)
        if source.water == "paper":
            pairs = [_paper_pair(rng, crop, source.snow, self._snow_only) for crop in crops]
            before, after = torch.from_numpy(np.stack(pairs, 1))
        wide = [
            draw_conditions(rng, typical_range(c.depth)) for c in crops if source.water == "wide"
        ]
        depth, rays, normals, pose = maps
        knows_water = torch.tensor([frame.knows_water for frame in chosen])
        return Part(
            source, image, before, after, depth[..., None], rays, normals, pose, knows_water, wide
        )

    def finish(self, parts: list[Part], step: int, device: torch.device) -> Batch:
        """Add water, on the training device."""
        rng = np.random.default_rng((self._recipe.seed, self._rank, step, 1))
        batches = [self._finish(rng, part, device) for part in parts]
        batch = Batch(*map(torch.cat, zip(*batches, strict=True)))
        if side := self._recipe.patch:
            left, top = (rng.integers(max(1, length - side + 1)) for length in self._recipe.size)
            window = np.s_[..., top : top + side, left : left + side]
            return Batch(*(x[window] if x.shape[3] > 1 else x for x in batch))
        return batch

    def _finish(self, rng: Rng, part: Part, device: torch.device) -> Batch:
        source = part.source

        def sent(values: Tensor) -> Tensor:
            return from_channels_last(values.to(device, non_blocking=True)).contiguous()

        image = target = sent(part.image)
        depth, rays = sent(part.depth), sent(part.rays)
        snowy = source.snow and not self._snow_only  # the snow finder's is added last
        if source.water == "wide":
            conditions = [c if snowy else replace(c, snow=0.0) for c in part.conditions]
            scenes = Scenes(image, depth.nan_to_num(2.5, torch.inf), rays, part.pose.to(device))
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
            target = image
            image = (image + degrade.specks(rng, image, 1.0) * source.snow).clamp(max=1)

        water = depth.isinf().float()
        unseen = (water.mean((1, 2, 3), keepdim=True) > 0.98) | (source.water == "blank")
        unknown = depth.isnan() | ~part.knows_water.to(device).view(-1, 1, 1, 1)
        water = water.masked_fill(unknown, torch.nan).masked_fill(unseen, UNDECIDED)
        weights = (
            source.depth_weight,
            source.kind == "simulated",
            source.kind != "photos",
            source.colour_weight,
        )
        filled = (image.new_full((len(image), 1, 1, 1), weight) for weight in weights)
        return Batch(image, target, depth, water, rays, sent(part.normals), *filled)


def _paper_pair(rng: Rng, crop: Crop, snow: bool, close_up: bool) -> tuple[Bytes, Bytes]:
    """The crop in PHISWID's water, without and with its snow."""
    cameras = spectra.plausible_cameras()
    depth = np.nan_to_num(crop.depth, nan=2.5).clip(max=20)
    shifted = phiswid.shift_colours(crop.image, depth, phiswid.draw_shift(rng, cameras), cameras)
    snowy = shifted
    if snow:
        # Particles have a fixed size in pixels, so they are made as if for a larger image.
        height, width = depth.shape
        zoom = log_uniform(rng, 0.8, 2.4) if close_up else log_uniform(rng, 384, 800) / width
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
