"""The processes that train together: one, or those that torchrun started."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

# The others wait while the leader prepares the whole cohort.
_PATIENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone validates and writes."""
        return self.rank == 0

    def share(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        # A Cycle-GAN's companions rest in most steps.
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def agree(self, value: float) -> float:
        """The leader's value."""
        if self.size == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        if not self.is_leader:
            distributed.barrier()
        yield
        if self.is_leader and self.size > 1:
            distributed.barrier()

    def precision(self) -> AbstractContextManager[object]:
        """Mixed with bfloat16 where the hardware has it, which on a CPU doubles the speed."""
        if self.device.type == "cuda" and torch.cuda.is_bf16_supported():
            return torch.autocast("cuda", torch.bfloat16)
        # PyTorch 2.2, the last for Intel Macs, cannot say.
        features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        is_mixed = self.device.type == "cpu" and bool(features.get("avx512_bf16"))
        return torch.autocast("cpu", torch.bfloat16, enabled=is_mixed)


@contextmanager
def join_team(device: str) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team(torch.device(device))
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Team(torch.device(device), distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
