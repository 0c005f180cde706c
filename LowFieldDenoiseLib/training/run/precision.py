"""Mixed precision, where the hardware has bfloat16. On a CPU that doubles the speed."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import torch

_FIRST_COMPUTE_CAPABILITY = (8, 0)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        # `is_bf16_supported` also says yes to older GPUs, which only emulate some of it.
        return torch.cuda.get_device_capability(device) >= _FIRST_COMPUTE_CAPABILITY
    # PyTorch 2.2, the last for Intel Macs, cannot say.
    features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(features.get("avx512_bf16"))


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16) if has_bfloat16(device) else nullcontext()
