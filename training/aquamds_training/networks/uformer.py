"""Uformer (Wang et al. 2022), the Transformer of PHISWID's benchmark, at its tiny size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquamds_training.networks.blocks import Attention, Head, to_map, to_tokens
from aquamds_training.networks.prediction import Prediction

WINDOW, LEVELS, HEAD_WIDTH = 8, 4, 16


def _windows(x: Tensor) -> Tensor:
    """B x C x H x W to windows x tokens x C."""
    tiles = x.unflatten(3, (-1, WINDOW)).unflatten(2, (-1, WINDOW))
    return tiles.permute(0, 2, 4, 3, 5, 1).reshape(-1, WINDOW**2, x.shape[1])


def _whole(windows: Tensor, like: Tensor) -> Tensor:
    batch, channels, height, width = like.shape
    tiles = windows.view(batch, height // WINDOW, width // WINDOW, WINDOW, WINDOW, channels)
    return tiles.transpose(2, 3).reshape(batch, height, width, channels).permute(0, 3, 1, 2)


class LeWinBlock(nn.Module):
    """Attention within windows, then a feed-forward layer with a depthwise convolution."""

    def __init__(self, width: int, shifted: bool, modulated: bool) -> None:
        super().__init__()
        self.shift = WINDOW // 2 * shifted
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.attention = Attention(width, width // HEAD_WIDTH, "tokens")
        self.position_bias = nn.Parameter(torch.zeros(width // HEAD_WIDTH, (2 * WINDOW - 1) ** 2))
        self.modulator = nn.Parameter(torch.zeros(WINDOW**2, width)) if modulated else None
        self.feed_forward = nn.Sequential(
            nn.Conv2d(width, 4 * width, 1),
            nn.GELU(),
            nn.Conv2d(4 * width, 4 * width, 3, padding=1, groups=4 * width),
            nn.GELU(),
            nn.Conv2d(4 * width, width, 1),
        )

    def _bias(self, x: Tensor) -> Tensor:
        steps = torch.arange(WINDOW, device=x.device)
        places = (steps[:, None] * (2 * WINDOW - 1) + steps).flatten()
        bias = self.position_bias[:, places[:, None] - places + places[-1]]
        if not self.shift:
            return bias
        # Shifting wraps the far edges round; pixels that are not truly neighbours must not meet.
        side = torch.zeros_like(x[:, :1])
        side[..., -self.shift :, :] += 1
        side[..., -self.shift :] += 2
        sides = _windows(side)
        return bias - 100 * (sides != sides.mT)[:, None]

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norms[0](_windows(x.roll((-self.shift,) * 2, (2, 3))))
        tokens = tokens if self.modulator is None else tokens + self.modulator
        x = x + _whole(self.attention(tokens, self._bias(x)), x).roll((self.shift,) * 2, (2, 3))
        return x + self.feed_forward(to_map(self.norms[1](to_tokens(x)), x))


def _stage(width: int, modulated: bool = False) -> nn.Sequential:
    return nn.Sequential(LeWinBlock(width, False, modulated), LeWinBlock(width, True, modulated))


class Uformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [HEAD_WIDTH * 2**level for level in range(LEVELS)]
        self.embed = nn.Sequential(nn.Conv2d(3, widths[0], 3, padding=1), nn.LeakyReLU())
        self.encode = nn.ModuleList(map(_stage, widths))
        self.down = nn.ModuleList(nn.Conv2d(width, 2 * width, 4, 2, 1) for width in widths)
        self.bottleneck = _stage(2 * widths[-1])
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(min(4 * width, 2 * widths[-1]), width, 2, 2) for width in widths
        )
        self.decode = nn.ModuleList(_stage(2 * width, modulated=True) for width in widths)
        self.head = Head(2 * widths[0], 3, 3)

    def forward(self, image: Tensor) -> Prediction:
        (height, width), whole = image.shape[2:], WINDOW * 2**LEVELS
        x = self.embed(functional.pad(image, (0, -width % whole, 0, -height % whole), "replicate"))
        skips = []
        for encode, down in zip(self.encode, self.down, strict=True):
            skips.append(encode(x))
            x = down(skips[-1])
        x = self.bottleneck(x)
        for level in reversed(range(LEVELS)):
            x = self.decode[level](torch.cat([self.up[level](x), skips[level]], 1))
        return Prediction(enhanced=image + self.head(x)[..., :height, :width])
