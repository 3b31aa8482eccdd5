"""The AquaMDS student: algorithms 2 and 3, with every ablation of tables 6 and 7 as a switch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquamds_synthesis.tensors import length
from aquamds_training.networks.blocks import (
    ConvNorm,
    Head,
    TransformerBlock,
    feed_forward,
    to_map,
    to_tokens,
)
from aquamds_training.networks.prediction import Prediction

# The paper gives no sizes. These are Lite-Mono-8M's, whose design it follows, but with an expansion
# of 5 in place of 6, which gives the paper's 7.6M parameters.
WIDTHS, DECODER_WIDTHS = (64, 128, 224), (32, 64, 112)
DILATIONS = ((1, 2, 3), (1, 2, 3), (1, 2, 3, 1, 2, 3, 2, 4, 6))
EXPANSION, HEADS = 5, 8
MEAN, STD = 0.45, 0.225


def _twice(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2, mode="bilinear")


class ConvBlock(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.spatial = ConvNorm(
            width, width, groups=width, dilation=dilation, activation=nn.Identity
        )
        self.feed_forward = feed_forward(width, EXPANSION)
        self.strength = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, x: Tensor) -> Tensor:
        return x + to_map(
            self.feed_forward(to_tokens(self.spatial(x))) * self.strength.to(x.dtype), x
        )


class Encoder(nn.Module):
    def __init__(
        self, conv: bool, transformer: bool, dilated: bool, pooled: bool, cross_stage: bool
    ) -> None:
        super().__init__()
        self.pooled, self.cross_stage = pooled, cross_stage
        self.stem = nn.Sequential(
            ConvNorm(3, WIDTHS[0], stride=2, activation=nn.GELU),
            *(ConvNorm(WIDTHS[0], WIDTHS[0], activation=nn.GELU) for _ in range(2)),
        )
        inputs = (WIDTHS[0], *(width * (1 + cross_stage) for width in WIDTHS[:-1]))
        self.downsample = nn.ModuleList(
            nn.Conv2d(before + 3 * pooled, width, 3, 2, 1)
            for before, width in zip(inputs, WIDTHS, strict=True)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                *(ConvBlock(width, dilation if dilated else 1) for dilation in dilations if conv),
                *([TransformerBlock(width, HEADS, EXPANSION, "channels")] if transformer else []),
            )
            for width, dilations in zip(WIDTHS, DILATIONS, strict=True)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        image = (image - MEAN) / STD
        carried, features = [self.stem(image)], []
        for downsample, stage in zip(self.downsample, self.stages, strict=True):
            image = functional.avg_pool2d(image, 3, 2, 1)
            entering = downsample(
                torch.cat(carried + [image.to(carried[0].dtype)] * self.pooled, 1)
            )
            features.append(stage(entering))
            carried = [features[-1]] + [entering] * self.cross_stage
        return features


class DecoderStage(nn.Module):
    def __init__(self, inputs: int, skip: int, width: int) -> None:
        super().__init__()
        self.before, self.after = (
            nn.Sequential(nn.Conv2d(channels, width, 3, padding=1), nn.ELU())
            for channels in (inputs, width + skip)
        )
        self.disparity_head, self.normal_head = Head(width, 1, 3), Head(width, 3, 3)

    def forward(self, x: Tensor, skips: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        x = self.after(torch.cat([_twice(self.before(x)), *skips], 1))
        normals = _twice(self.normal_head(x))
        return x, _twice(self.disparity_head(x)).sigmoid(), normals / length(normals)


class PaperStudent(nn.Module):
    def __init__(
        self,
        conv_blocks: bool = True,
        transformer_blocks: bool = True,
        feature_fusion: bool = True,
        dilated_convolutions: bool = True,
        pooled_concatenations: bool = True,
        cross_stage_connections: bool = True,
    ) -> None:
        super().__init__()
        self.feature_fusion = feature_fusion
        self.encoder = Encoder(
            conv_blocks,
            transformer_blocks,
            dilated_convolutions,
            pooled_concatenations,
            cross_stage_connections,
        )
        inputs, skips = (*DECODER_WIDTHS[1:], WIDTHS[-1]), (0, *WIDTHS[:-1])
        self.decoder = nn.ModuleList(
            DecoderStage(inputs[scale], skips[scale] * feature_fusion, width)
            for scale, width in enumerate(DECODER_WIDTHS)
        )

    def forward(self, image: Tensor) -> Prediction:
        features = self.encoder(image)
        x, disparities, normals = features[-1], [], []
        for scale in (2, 1, 0):
            x, disparity, normal = self.decoder[scale](
                x, [features[scale - 1]] if scale and self.feature_fusion else []
            )
            disparities.append(disparity)
            normals.append(normal)
        return Prediction(disparities=disparities[::-1], normals=normals[::-1])
