"""MobileNetV4-conv-small (Qin et al. 2024), up to width 128."""

import re

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from aquamds_training.networks.blocks import ConvNorm

WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
WIDTHS = (32, 64, 96, 128)  # at strides 4, 8, 16 and 32
# For each block: the first and the middle depthwise kernel (0 for none), and the expansion.
_STRIDE_16 = ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4))
_STRIDE_32 = ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4))


class InvertedBottleneck(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, start: int, middle: int, expansion: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        hidden = inputs * expansion
        if start:
            self.dw_start = ConvNorm(inputs, inputs, start, groups=inputs, activation=nn.Identity)
        self.pw_exp = ConvNorm(inputs, hidden, 1)
        if middle:
            self.dw_mid = ConvNorm(hidden, hidden, middle, 1 if self.residual else 2, groups=hidden)
        self.pw_proj = ConvNorm(hidden, outputs, 1, activation=nn.Identity)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input) if self.residual else super().forward(input)


class MobileNet(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem = ConvNorm(channels, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(ConvNorm(32, 32, 3, 2), ConvNorm(32, 32, 1)),
                nn.Sequential(ConvNorm(32, 96, 3, 2), ConvNorm(96, 64, 1)),
            ]
        )
        for inputs, outputs, blocks in ((64, 96, _STRIDE_16), (96, 128, _STRIDE_32)):
            stage = (
                InvertedBottleneck(outputs if index else inputs, outputs, *block)
                for index, block in enumerate(blocks)
            )
            self.blocks.append(nn.Sequential(*stage))

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [self.stem(x)]
        for stage in self.blocks:
            features.append(stage(features[-1]))
        return features[1:]

    def load_imagenet(self) -> None:
        """ImageNet weights for the first three input channels, and zeros for the rest."""
        state = {
            re.sub(
                r"^bn", "stem.bn", name.replace("conv_stem", "stem.conv").replace("bn1", "bn")
            ): value
            for name, value in load_file(hf_hub_download(WEIGHTS, "model.safetensors")).items()
        }
        stem = self.stem.conv.weight.detach() * 0
        stem[:, :3] = state["stem.conv.weight"]
        state["stem.conv.weight"] = stem
        self.load_state_dict({name: state[name] for name in self.state_dict()})
