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
        is_cuda = self.device == "cuda"
        layout = torch.channels_last_3d if is_cuda else torch.preserve_format
        with as_memory_error(), torch.no_grad():
            # Moved here, so that a GPU too full even for the weights counts as out of memory.
            network = self._network.to(self.device, memory_format=layout)  # type: ignore[call-overload]
            # CUDA copies into pinned memory several times as fast as into fresh pages.
            restored, expected_error = (
                torch.empty(output.shape[2:], pin_memory=is_cuda).copy_(output[0, 0]).numpy()
                for output in network(**as_tensors(tile, self.device))
            )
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
