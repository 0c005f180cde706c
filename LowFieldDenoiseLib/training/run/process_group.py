"""The processes that train together: one, or those that torchrun started."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from ...errors import LowFieldError
from ...models.backends.devices import choose_device

# The others wait while the leader prepares the whole cohort.
_PATIENCE = timedelta(hours=12)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone validates and writes."""
        return self.rank == 0

    def share(self, module: nn.Module, *, has_idle_weights: bool) -> nn.Module:
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=has_idle_weights)

    def broadcast(self, value: float) -> float:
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


@contextmanager
def join_process_group(device: str) -> Iterator[ProcessGroup]:
    is_alone = int(os.environ.get("WORLD_SIZE", "1")) == 1
    index = 0 if is_alone else int(os.environ.get("LOCAL_RANK", "0"))
    device, note = choose_device(device, index)
    if is_alone:
        if note:
            logger.warning(note)
        yield ProcessGroup(torch.device(device))
        return
    if note or device == "mps":
        # A process that fell back alone would leave the others waiting for it.
        raise LowFieldError(
            f"Process {index} has no CUDA GPU of its own. Start fewer, or give --device cpu."
        )
    if device == "cuda":
        torch.cuda.set_device(index)
    # Windows has no NCCL.
    backend = "nccl" if device == "cuda" and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield ProcessGroup(
            torch.device(device), distributed.get_rank(), distributed.get_world_size()
        )
    finally:
        distributed.destroy_process_group()
