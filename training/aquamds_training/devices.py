"""Where tensors go, and in what precision."""

import os

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.getenv("LOCAL_RANK", "0")))
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulating it is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def bfloat16(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Mixed precision, where the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
