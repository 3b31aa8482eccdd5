"""Deep WaveNet (Sharma, Bisht and Sur 2023), from PHISWID's benchmark.

Light that travels further gets a wider kernel: 3 for red, 5 for green and 7 for blue.
"""

import torch
from torch import Tensor, nn

from aquamds_training.networks.blocks import ConvNorm, feed_forward
from aquamds_training.networks.prediction import Prediction

KERNELS, WIDTH = (3, 5, 7), 32


class BlockAttention(nn.Module):
    """CBAM: weighs the channels, and then the places."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = feed_forward(width, 1 / 16, nn.ReLU)
        self.places = ConvNorm(2, 1, 7, activation=nn.Sigmoid)

    def forward(self, x: Tensor) -> Tensor:
        x = (
            x
            * (self.channels(x.mean((2, 3))) + self.channels(x.amax((2, 3)))).sigmoid()[
                ..., None, None
            ]
        )
        return x * self.places(torch.stack([x.amax(1), x.mean(1)], 1))


def _by_wavelength(inputs: int, outputs: int) -> nn.ModuleList:
    return nn.ModuleList(
        ConvNorm(inputs, outputs, kernel, activation=nn.PReLU) for kernel in KERNELS
    )


class DeepWaveNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = _by_wavelength(1, WIDTH), _by_wavelength(3 * WIDTH, WIDTH)
        self.attend = nn.ModuleList(BlockAttention(2 * WIDTH) for _ in KERNELS)
        self.third = _by_wavelength(6 * WIDTH, 1)
        # The paper's deconvolutions have stride 1, which makes them convolutions.
        self.rebuild = ConvNorm(3, WIDTH, activation=nn.PReLU)
        self.finish = nn.Sequential(
            BlockAttention(WIDTH + 3), ConvNorm(WIDTH + 3, 3, activation=nn.PReLU)
        )
        nn.init.constant_(self.finish[1].get_parameter("bn.weight"), 0.25)  # an image's std
        nn.init.constant_(self.finish[1].get_parameter("bn.bias"), 0.45)  # and its mean

    def forward(self, image: Tensor) -> Prediction:
        first = [
            layer(channel) for layer, channel in zip(self.first, image.split(1, 1), strict=True)
        ]
        together = torch.cat(first, 1)
        second = [
            attend(torch.cat([layer(together), own], 1))
            for layer, attend, own in zip(self.second, self.attend, first, strict=True)
        ]
        together = torch.cat(second, 1)
        corrected = image + torch.cat([layer(together) for layer in self.third], 1)
        return Prediction(
            enhanced=self.finish(torch.cat([self.rebuild(corrected), corrected], 1)).float()
        )
