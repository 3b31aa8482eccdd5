"""The shipped network: one encoder, with heads for geometry and for colour.

Haze is the best cue to depth, and depth decides how much haze to remove, so the two jobs share
their features. That also costs half as much as an enhancer followed by a depth network.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquamds_ros.inference.model import MAP_SIZE
from aquamds_synthesis.tensors import directions, length
from aquamds_training.networks.blocks import (
    ConvNorm,
    GeometryHead,
    Head,
    Residual,
    TransformerBlock,
    UpBlock,
)
from aquamds_training.networks.mobilenet import WIDTHS, MobileNet
from aquamds_training.networks.prediction import Colour, Prediction, has_colour, mixed, tied
from aquamds_training.networks.snow import SnowFinder

_MOST_GAIN = 1.8  # as a logarithm; more would amplify noise


def moments(image: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation.

    The floor keeps a dead channel's noise from being stretched.
    """
    mean = image.mean((2, 3), keepdim=True)
    return mean, (((image - mean) ** 2).mean((2, 3), keepdim=True) + 0.015**2).sqrt()


class ColourHead(nn.Module):
    def __init__(self, fine: int, coarse: int, width: int = 32) -> None:
        super().__init__()
        self.whole = nn.Sequential(
            nn.Conv2d(coarse + fine + 6, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 1), nn.ReLU()
        )
        self.whole_head = Head(128, 9 + 9)
        self.condition = nn.Conv2d(128, width, 1)
        self.local = nn.Conv2d(fine, width, 1)
        self.direct = Head(3, width)
        self.mixer = nn.Conv2d(width, width, 1)
        self.local_head = Head(width, 9)

    def forward(self, small: Tensor, fine: Tensor, coarse: Tensor) -> Colour:
        """`small` is the image at the size of the `fine` features."""
        mean, std = moments(small)
        pooled = [x.mean((2, 3), keepdim=True) for x in (coarse, fine)]
        whole = self.whole(torch.cat([*pooled, 4 * mean - 1.5, std.log() + 2.5], 1))
        local = self.local(fine) + self.condition(whole)
        local = self.mixer(
            (local + self.direct((small - mean) / std).to(local.dtype)).relu()
        ).relu()
        mix, everywhere = self.whole_head(whole).chunk(2, 1)
        # Smoothed, so that the maps follow distance and leave the texture to the image itself.
        maps = functional.avg_pool2d(self.local_head(local), 3, 1, 1, count_include_pad=False)
        with torch.autocast(small.device.type, enabled=False):
            log_gain, shift, balance = (maps + everywhere).chunk(3, 1)
            coloured = has_colour(small)
            mix = (mix * coloured).view(-1, 3, 3) + torch.eye(3, device=mix.device)
            gain = (_MOST_GAIN * torch.tanh(tied(log_gain, coloured) / _MOST_GAIN)).exp()
            # Gain pivots on the image's mean colour, which `balance` moves towards grey.
            level = (
                mean + balance * (mean.mean(1, keepdim=True) - mean) + 0.3 * tied(shift, coloured)
            )
            return Colour(mix, gain, level - gain * mixed(mix, mean))


class Lens(nn.Module):
    """Features for the direction that each token looks in. They start at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Conv2d(3, 32, 1), nn.Conv2d(32, width, 1, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, rays: Tensor) -> Tensor:
        looks = directions(rays[..., 16::32, 16::32])
        return self.out(self.hidden(3 * looks / length(looks)).relu())


class Compact(nn.Module):
    """Takes images of MAP_SIZE. `snow` runs before the rest, at twice that size.

    The options describe the networks in checkpoints of format 1, which were not shown the rays, and
    whose depth was exported with a power on it.
    """

    def __init__(self, rays: bool = True, depth_power: float = 1.0) -> None:
        super().__init__()
        self.depth_power = depth_power
        self.snow = SnowFinder().requires_grad_(False)  # trained by a recipe of its own
        self.encoder = MobileNet(channels=6)
        self.position = nn.Parameter(
            torch.randn(1, WIDTHS[3], MAP_SIZE[1] // 32, MAP_SIZE[0] // 32) / 5
        )
        self.attention = nn.Sequential(
            *(TransformerBlock(WIDTHS[3], 4, 2, "tokens") for _ in range(4))
        )
        self.decoder = nn.ModuleList(
            [
                UpBlock(WIDTHS[3], WIDTHS[2], 96),
                UpBlock(96, WIDTHS[1], 64),
                UpBlock(64, WIDTHS[0], 32),
            ]
        )
        self.stages = nn.ModuleList(  # one after each block of the decoder
            [
                nn.Sequential(
                    *(TransformerBlock(96, 3, 2, "tokens") for _ in range(2)), Residual(96)
                ),
                Residual(64),
                nn.Identity(),
            ]
        )
        self.refine = ConvNorm(32, 32)
        self.geometry = GeometryHead(32)
        self.colour = ColourHead(32, WIDTHS[3])
        self.lens = Lens(WIDTHS[3]) if rays else None

    def load_pretrained(self) -> None:
        self.encoder.load_imagenet()

    def forward(self, image: Tensor, rays: Tensor) -> Prediction:
        small = functional.avg_pool2d(image, 4)
        mean, std = moments(small)
        # The image twice: with its cast taken out, for shape; and raw, for haze and colour loss.
        seen = torch.cat([(image - mean) / std, (image + 0.03).log() + 1.2], 1)
        *skips, coarse = self.encoder(seen.contiguous(memory_format=torch.channels_last))
        if self.lens is not None:
            coarse = coarse + self.lens(rays)
        x = coarse = self.attention(coarse + self.position.to(coarse.dtype))
        for block, stage, skip in zip(self.decoder, self.stages, reversed(skips), strict=True):
            x = stage(block(x, skip))
        return self.geometry(self.refine(x))._replace(colour=self.colour(small, x, coarse))
