"""Blocks that the networks share."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquamds_synthesis.tensors import resize, slopes_of
from aquamds_training.networks.prediction import Prediction


class ConvNorm(nn.Module):
    """Convolution, batch norm and activation. The parts are named as in timm's checkpoints."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        groups: int = 1,
        dilation: int = 1,
        activation: type[nn.Module] = nn.ReLU,
    ) -> None:
        super().__init__()
        padding = kernel // 2 * dilation
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, padding, dilation, groups, bias=False
        )
        self.bn = nn.BatchNorm2d(outputs)
        self.activation = activation()

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        unusual = (conv.kernel_size, conv.stride, conv.dilation) != ((3, 3), (1, 1), (1, 1))
        if self.training and conv.groups > 1 and unusual and x.is_cpu:
            # oneDNN's bf16 gradients for these depthwise shapes are up to 14 times slower.
            with torch.autocast("cpu", enabled=False):
                return self.activation(self.bn(conv(x.float()).to(x.dtype)))
        return self.activation(self.bn(conv(x)))


class Residual(nn.Module):
    """Two convolutions beside a shortcut. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = ConvNorm(width, width)
        self.second = ConvNorm(width, width, activation=nn.Identity)
        nn.init.zeros_(self.second.bn.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


def feed_forward(
    width: int, expansion: float, activation: type[nn.Module] = nn.GELU
) -> nn.Sequential:
    hidden = round(width * expansion)
    return nn.Sequential(nn.Linear(width, hidden), activation(), nn.Linear(hidden, width))


def to_tokens(x: Tensor) -> Tensor:
    return x.flatten(2).transpose(1, 2)


def to_map(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.transpose(1, 2).unflatten(2, like.shape[2:])


class Attention(nn.Module):
    """Self-attention between tokens, or cross-covariance attention between channels."""

    def __init__(self, width: int, heads: int, between: Literal["tokens", "channels"]) -> None:
        super().__init__()
        self.heads, self.between = heads, between
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        q, k, v = self.qkv(tokens).unflatten(2, (3 * self.heads, -1)).transpose(1, 2).chunk(3, 1)
        if self.between == "channels":
            q, k = (functional.normalize(x.mT, dim=-1) for x in (q, k))
            attended = v @ (q @ k.mT * self.temperature).softmax(-1).mT
        else:
            logits = q @ k.mT * (self.temperature * q.shape[-1] ** -0.5)
            attended = (logits if bias is None else logits + bias).softmax(-1) @ v
        return self.out(attended.transpose(1, 2).flatten(2))


class TransformerBlock(nn.Module):
    def __init__(
        self, width: int, heads: int, expansion: int, between: Literal["tokens", "channels"]
    ) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.attention = Attention(width, heads, between)
        self.feed_forward = feed_forward(width, expansion)
        for parameter in (*self.attention.out.parameters(), *self.feed_forward[2].parameters()):
            parameter.data *= 0.05  # so that it starts close to the identity

    def forward(self, x: Tensor) -> Tensor:
        tokens = to_tokens(x)
        tokens = tokens + self.attention(self.norms[0](tokens))
        return to_map(tokens + self.feed_forward(self.norms[1](tokens)), x)


class UpBlock(nn.Module):
    """Brings coarse features up to a skip connection's size, and merges the two."""

    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, outputs, 1)
        self.skip = nn.Conv2d(skip, outputs, 1, bias=False)
        self.merge = ConvNorm(outputs, outputs)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.merge((self.skip(skip) + resize(self.coarse(coarse), skip.shape)).relu())


class Head(nn.Conv2d):
    """A last layer. It starts near zero and runs in fp32, since normals are differences of it.

    Attributes that hold one have `head` in their name, which keeps them fp32 in TensorRT too.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)
        for parameter in self.parameters():
            parameter.data *= 0.05

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


class GeometryHead(nn.Module):
    """Log depth, its slopes, open water and expected error, at twice the features' resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = Head(width, 3 + 2 * 4)
        self.surface = ConvNorm(width, width)
        self.slope_head = Head(width, 3)
        self.doubt = nn.Conv2d(width, 16, 1)
        self.doubt_head = nn.Sequential(nn.ReLU(), Head(16, 1))
        self.relief = nn.Conv2d(3, 16, 1)

    def forward(self, features: Tensor) -> Prediction:
        # A smooth map, plus a correction for each of its four finer pixels that sharpens edges.
        smooth, detail = self.head(features).split([3, 8], 1)
        detail = functional.pixel_shuffle(detail, 2)
        surface = self.surface(features)
        # Depth is least sure at its edges, and where it is far from the rest of the image's.
        level = smooth[:, :1].detach()
        span = functional.max_pool2d(level, 3, 1, 1) + functional.max_pool2d(-level, 3, 1, 1)
        std = level.abs().mean((2, 3), keepdim=True).expand_as(level)
        uncertainty = self.doubt(surface) + self.relief(torch.cat([level, 4 * span, std], 1))
        coarse = torch.cat([smooth, self.doubt_head(uncertainty), self.slope_head(surface)], 1)
        maps = resize(coarse, detail.shape).split([1, 1, 1, 1, 1, 2], 1)
        log_depth, water, log_error, uncertainty, gate, tilt = maps
        log_depth = log_depth + 0.3 * detail[:, :1]
        # Across a soft edge, depth's own slope belongs to neither surface, so it can be replaced.
        slopes = slopes_of(log_depth) * (2 + 3 * gate).sigmoid() + 0.01 * tilt * (1 + tilt.abs())
        return Prediction(
            log_depth, 3 * (water + detail[:, 1:]), log_error + uncertainty - 2, slopes
        )
