"""The PyTorch back end."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import safetensors.torch
import torch

from ...inference.preparation import NetworkInput
from ...volume import Array
from ..description import WEIGHTS_FILE, Model
from ..networks import build_restorer
from .protocol import batch_of_one


class TorchBackend:
    planes_held = math.inf

    def __init__(self, model: Model, device: str) -> None:
        self.device = device
        self._network = build_restorer(model.kind, model.description["architecture"]).eval()
        self._network.load_state_dict(safetensors.torch.load(model.content(WEIGHTS_FILE)))

    def run(self, tile: NetworkInput, progress: Callable[[float], None]) -> tuple[Array, Array]:
        with _as_memory_error(), torch.no_grad():
            # Moved here, so that a GPU too full even for the weights counts as out of memory.
            network = self._network.to(self.device)
            inputs = (torch.from_numpy(array).to(self.device) for array in batch_of_one(tile))
            restored, expected_error = (output[0, 0].cpu().numpy() for output in network(*inputs))
        return restored, expected_error


@contextmanager
def _as_memory_error() -> Iterator[None]:
    """CUDA, cuDNN, MPS and the CPU each report a full memory in words of their own."""
    try:
        yield
    except RuntimeError as error:
        if any(words in str(error).lower() for words in ("out of memory", "alloc")):
            raise MemoryError from error
        raise
