"""What runs a model on one tile: ONNX Runtime on the CPU, PyTorch on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ...inference.preparation import NetworkInput
from ...volume import Array

INPUT_NAMES = ["image", "conditions", "slice_phase"]
OUTPUT_NAMES = ["restored", "expected_error"]


class Backend(Protocol):
    """`planes_held` is how much of a tile's first axis is in working memory at once."""

    device: str
    planes_held: float

    def run(self, tile: NetworkInput, progress: Callable[[float], None]) -> tuple[Array, Array]:
        """The restored tile and its expected error. Raises MemoryError if it does not fit."""


def batch_of_one(tile: NetworkInput) -> list[Array]:
    arrays = tile.image[None, None], tile.conditions[None], tile.slice_phase[None]
    return [np.ascontiguousarray(array, np.float32) for array in arrays]
