"""A recipe's optimiser and schedule."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from aquamds_training.checkpoints import Tensors
from aquamds_training.devices import bfloat16
from aquamds_training.recipe import Optimiser


def learning_rate_at(settings: Optimiser, progress: float) -> float:
    rising = min(1.0, 0.05 + progress / settings.warm_up) if settings.warm_up else 1.0
    falling = min(1.0, max(0.0, 1 - progress) / (1 - settings.decay_from))
    return settings.final_learning_rate + (
        settings.learning_rate - settings.final_learning_rate
    ) * min(rising, falling)


def _as_matrix(weights: Tensor) -> Tensor:
    """A view of a linear layer's weights, or of a convolution's that are channels last."""
    return weights if weights.ndim == 2 else weights.permute(0, 2, 3, 1).flatten(1)


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al. 2024), with steps the size of AdamW's.

    torch's own always works in bf16, which takes longer than the gradients on a CPU without it.
    This one also takes all matrices of one shape together, so a GPU gets fewer launches.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                updates = _orthogonal(torch.stack([self._pushed(one) for one in matrices]))
                size = 0.2 * group["lr"] * max(shape) ** 0.5
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)

    def _pushed(self, matrix: Any) -> Tensor:
        """The gradient with Nesterov's momentum."""
        state = self.state[matrix]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum_buffer"].lerp_(matrix.grad, 0.05), 0.95)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    with bfloat16(x.device):
        for _ in range(5):
            gram = x @ x.mT
            x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimisers:
    """Adam or AdamW; with `muon`, the hidden layers' matrices go to Muon instead."""

    def __init__(self, network: nn.Module, settings: Optimiser) -> None:
        self._settings = settings
        self._matrices: list[tuple[Tensor, Tensor]] = []
        groups: dict[tuple[bool, float, float], list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            if not parameter.requires_grad:
                continue
            matrix = name.endswith("weight") and parameter.ndim > 1
            hidden = matrix and parameter.shape[1] >= 16 and "head" not in name
            # Muon's own step would cost more than the gradients of a large encoder.
            muon = hidden and settings.name == "muon" and parameter.numel() < 140_000
            member = _as_matrix(parameter.detach()) if muon else parameter
            if muon:
                self._matrices.append((parameter, member))
            factor = settings.encoder_factor if name.startswith("encoder.") else 1.0
            groups.setdefault((muon, factor, settings.weight_decay * matrix), []).append(member)
        for_adam, for_muon = (
            [
                {"params": members, "factor": factor, "weight_decay": decay}
                for (muon, factor, decay), members in groups.items()
                if muon == wanted
            ]
            for wanted in (False, True)
        )
        adam = torch.optim.Adam if settings.name == "adam" else torch.optim.AdamW
        self._all: list[torch.optim.Optimizer] = [adam(for_adam, fused=True)]
        if for_muon:
            self._all.append(Muon(for_muon))

    def step(self, progress: float) -> None:
        for parameter, matrix in self._matrices:
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        for optimiser in self._all:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate_at(self._settings, progress) * group["factor"]
            optimiser.step()

    def state(self) -> Tensors:
        return {
            f"{number}.{index}.{name}": value
            for number, optimiser in enumerate(self._all)
            for index, state in optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }

    def restore(self, tensors: Tensors) -> None:
        states = [optimiser.state_dict() for optimiser in self._all]
        for key, value in tensors.items():
            number, index, name = key.split(".")
            states[int(number)]["state"].setdefault(int(index), {})[name] = value
        for optimiser, state in zip(self._all, states, strict=True):
            optimiser.load_state_dict(state)
            # The fused step reads memory in order, so state must be laid out like its parameter.
            for parameter, values in optimiser.state.items():
                for name, value in values.items():
                    if value.ndim:
                        values[name] = torch.empty_like(parameter).copy_(value)
