"""Finds marine snow."""

from torch import Tensor, nn
from torch.nn import functional

from aquamds_training.networks.blocks import ConvNorm, Head
from aquamds_training.networks.prediction import Prediction, Snow


class SnowFinder(nn.Module):
    """Works at stride 4, and answers for each of the 16 pixels there."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.stem = nn.Sequential(ConvNorm(3, 16, 3, 2), ConvNorm(16, width, 3, 2))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                ConvNorm(width, width, 3, groups=width, dilation=dilation, activation=nn.Identity),
                ConvNorm(width, width, 1),
            )
            for dilation in (1, 2, 4)
        )
        self.merge = ConvNorm(width, width, 1)
        self.head = Head(width, 2 * 16)

    def packed(self, image: Tensor) -> Snow:
        """With each 4 x 4 block of pixels still in 16 channels."""
        x = self.stem(image)
        for block in self.blocks:
            x = x + block(x)
        logit, amount = self.head(self.merge(x)).chunk(2, 1)
        return Snow(3 * logit - 4, 0.1 * amount + 0.1)

    def forward(self, image: Tensor) -> Snow:
        return Snow(*(functional.pixel_shuffle(x, 4) for x in self.packed(image)))


class SnowNetwork(nn.Module):
    """The snow finder alone, under the name it has in the compact network."""

    def __init__(self) -> None:
        super().__init__()
        self.snow = SnowFinder()

    def forward(self, image: Tensor) -> Prediction:
        return Prediction(snow=self.snow(image))
