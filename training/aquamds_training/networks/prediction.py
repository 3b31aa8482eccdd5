"""What a network returns. Every network takes B x 3 x H x W RGB in 0..1."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from aquamds_synthesis.tensors import resize


class Colour(NamedTuple):
    """A colour transform that holds at any resolution, as in `inference.restoration.restore`."""

    mix: Tensor  # B x 3 x 3
    gain: Tensor
    offset: Tensor

    def apply(self, image: Tensor) -> Tensor:
        gain, offset = resize(torch.cat([self.gain, self.offset], 1), image.shape).chunk(2, 1)
        return gain * mixed(self.mix, image) + offset


def mixed(mix: Tensor, image: Tensor) -> Tensor:
    return (mix @ image.flatten(2)).view(image.shape)


def has_colour(image: Tensor) -> Tensor:
    """0 for a monochrome image, and 1 for nearly any other."""
    chroma = (image - image.mean(1, keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
    return (chroma * 300).clamp(max=1)


def tied(values: Tensor, coloured: Tensor) -> Tensor:
    """A monochrome image gets the same treatment in every channel, so it stays grey."""
    own = torch.eye(3, device=values.device)
    return mixed(coloured[..., 0] * (own - 1 / 3) + 1 / 3, values)


class Snow(NamedTuple):
    logit: Tensor  # of the pixel being in a particle
    amount: Tensor  # the light that particles add, in each colour, at half the image's size

    def behind(self, image: Tensor) -> Tensor:
        """The image without its snow, at half its size."""
        near = (functional.max_pool2d(self.logit, 2) / 2 + 1.25).clamp(0, 1)
        small = functional.avg_pool2d(image, 2)
        amount = tied(self.amount.relu(), has_colour(small[..., ::4, ::4]))
        return (small - amount * near).relu()

    def margin(self) -> Tensor:
        """Nothing in a particle, and far more than the image's detail everywhere else."""
        uncertainty = (-self.logit).relu()
        return 0.06 * uncertainty * uncertainty

    def ceiling(self, image: Tensor) -> Tensor:
        return resize(self.behind(image), image.shape) + self.margin()

    def repaired(self, image: Tensor) -> Tensor:
        """At the image's own resolution, which may be finer than the finder's."""
        ceiling = self.ceiling(resize(image, self.logit.shape))
        return torch.minimum(image, resize(ceiling, image.shape))


class Prediction(NamedTuple):
    """A network fills the fields for the jobs it does; losses and export go by what is there."""

    log_depth: Tensor | None = None
    water_logit: Tensor | None = None
    log_error: Tensor | None = None  # the expected error of log_depth
    slopes: Tensor | None = None  # of the surfaces' log depth, as in `slopes_of`
    colour: Colour | None = None
    snow: Snow | None = None
    disparities: Sequence[Tensor] = ()  # the paper's student: finest first
    normals: Sequence[Tensor] = ()
    enhanced: Tensor | None = None  # networks that paint the image itself
