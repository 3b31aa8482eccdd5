"""What a network returns. Every network takes B x 3 x H x W RGB in 0..1."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from aquamds_synthesis.tensors import resize


class Colour(NamedTuple):
    """A colour transform that holds at any resolution, as in `aquamds_ros.frames.restore`."""

    mix: Tensor  # B x 3 x 3
    gain: Tensor
    offset: Tensor

    def apply(self, image: Tensor) -> Tensor:
        gain, offset = resize(torch.cat([self.gain, self.offset], 1), image.shape).chunk(2, 1)
        return gain * mixed(self.mix, image) + offset


def mixed(mix: Tensor, image: Tensor) -> Tensor:
    return (mix @ image.flatten(2)).view(image.shape)


class Snow(NamedTuple):
    logit: Tensor  # of the pixel being in a particle
    amount: Tensor  # the light that the particle adds

    def lift(self) -> Tensor:
        """What to add to the picture to get its ceiling: negative on snow, and large elsewhere."""
        doubt = (-self.logit).relu()
        return 0.06 * doubt * doubt - self.amount.relu() * (1 - doubt).relu()


class Prediction(NamedTuple):
    """A network fills the fields for the jobs it does; losses and export go by what is there."""

    log_depth: Tensor | None = None
    water_logit: Tensor | None = None
    log_error: Tensor | None = None  # the expected error of log_depth
    colour: Colour | None = None
    snow: Snow | None = None
    disparities: Sequence[Tensor] = ()  # the paper's student: finest first
    normals: Sequence[Tensor] = ()
    enhanced: Tensor | None = None  # networks that paint the picture itself
