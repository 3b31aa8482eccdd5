"""A teacher of our own: DINOv2 with a dense head."""

import torch
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model

from aquamds_ros.core.errors import InputError
from aquamds_synthesis.tensors import resize
from aquamds_training.networks.blocks import ConvNorm, GeometryHead, UpBlock
from aquamds_training.networks.compact import moments
from aquamds_training.networks.prediction import Prediction

_WIDTHS = {"small": 384, "base": 768}
_PATCH, _HEAD_WIDTH = 14, 64
_GRID = (15, 20)  # patches
_TAPS = (3, 6, 9, 12)  # the layers that the head reads


class DinoTeacher(nn.Module):
    def __init__(self, frozen_layers: int = 4, size: str = "small") -> None:
        super().__init__()
        if size not in _WIDTHS:
            raise InputError(f"dino has no size {size!r}; choose from {', '.join(_WIDTHS)}")
        self._weights, width = f"facebook/dinov2-{size}", _WIDTHS[size]
        self.encoder = Dinov2Model(
            Dinov2Config(
                hidden_size=width, num_attention_heads=width // _HEAD_WIDTH, image_size=518
            )
        )
        # The fused kernel is slow in bf16 on a CPU.
        self.encoder.set_attn_implementation("sdpa" if torch.cuda.is_available() else "eager")
        for part in (self.encoder.embeddings, self.encoder.encoder.layer[:frozen_layers]):
            part.requires_grad_(False)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in _TAPS)
        self.encoder.layernorm.requires_grad_(False)  # unused: each tap has its own
        self.fuse = nn.Sequential(ConvNorm(len(_TAPS) * width, 192, 1), ConvNorm(192, 128))
        self.detail = nn.ModuleList(
            [nn.Sequential(ConvNorm(3, 16, 3, 2), ConvNorm(16, 32, 3, 2)), ConvNorm(32, 64, 3, 2)]
        )
        self.decoder = nn.ModuleList([UpBlock(128, 64, 96), UpBlock(96, 32, 48)])
        self.refine = ConvNorm(48, 32)
        self.geometry = GeometryHead(32)

    def load_pretrained(self) -> None:
        self.encoder.load_state_dict(Dinov2Model.from_pretrained(self._weights).state_dict())

    def forward(self, image: Tensor) -> Prediction:
        mean, std = moments(image)
        # Half of the cast is kept: it says where the water is.
        seen = (image - mean) / std.mean(1, keepdim=True) + 2 * (mean - mean.mean(1, keepdim=True))
        patches = resize(seen, [side * _PATCH for side in _GRID])
        layers = self.encoder(patches, output_hidden_states=True).hidden_states
        tokens = torch.cat(
            [norm(layers[tap][:, 1:]) for norm, tap in zip(self.norms, _TAPS, strict=True)], 2
        )
        x = self.fuse(tokens.transpose(1, 2).unflatten(2, _GRID))
        fine = self.detail[0](seen)
        x = self.decoder[1](self.decoder[0](x, self.detail[1](fine)), fine)
        return self.geometry(self.refine(x))
