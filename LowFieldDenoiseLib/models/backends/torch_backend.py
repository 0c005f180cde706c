"""The PyTorch back end."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ...volume import Array
from ..inputs import NetworkInput
from .protocol import Progress, batch_of_one


class TorchBackend:
    planes_held = math.inf

    def __init__(self, network: nn.Module, device: str) -> None:
        self.device = device
        self._network = network

    def run(self, tile: NetworkInput, progress: Progress) -> tuple[Array, Array]:
        with as_memory_error(), torch.no_grad():
            # Moved here, so that a GPU too full even for the weights counts as out of memory.
            outputs = self._network.to(self.device)(**as_tensors(tile, self.device))
            restored, expected_error = (output[0, 0].cpu().numpy() for output in outputs)
        return restored, expected_error


def as_tensors(tile: NetworkInput, device: str = "cpu") -> dict[str, Tensor]:
    """A batch of one, as a network's keyword arguments."""
    return {
        name: torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)
        for name, array in batch_of_one(tile).items()
    }


@contextmanager
def as_memory_error() -> Iterator[None]:
    """CUDA, cuDNN, MPS and the CPU each report a full memory in words of their own."""
    try:
        yield
    except RuntimeError as error:
        if any(words in str(error).lower() for words in ("out of memory", "alloc")):
            raise MemoryError from error
        raise
