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
        self.head = Head(width, 16 + 3 * 4)

    def forward(self, image: Tensor) -> Snow:
        x = self.stem(image)
        for block in self.blocks:
            x = x + block(x)
        logit, amount = self.head(self.merge(x)).split([16, 12], 1)
        return Snow(
            functional.pixel_shuffle(3 * logit - 4, 4),
            functional.pixel_shuffle(0.1 * amount + 0.1, 2),
        )


class SnowNetwork(nn.Module):
    """The snow finder alone, under the name it has in the compact network."""

    def __init__(self) -> None:
        super().__init__()
        self.snow = SnowFinder()

    def forward(self, image: Tensor) -> Prediction:
        return Prediction(snow=self.snow(image))
