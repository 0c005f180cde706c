"""What runs a model on one tile: ONNX Runtime on the CPU, PyTorch on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import Protocol

import numpy as np

from ...volume import Array
from ..inputs import NetworkInput

INPUT_NAMES = [field.name for field in fields(NetworkInput)]
OUTPUT_NAMES = ["restored", "expected_error"]
# The inputs that are read plane by plane, and how many of the image's planes one of theirs spans.
PLANE_INPUTS = {"image": 1, "coverage": 2}

Progress = Callable[[float], None]


class Backend(Protocol):
    """`planes_held` is how much of a tile's first axis is in working memory at once."""

    device: str
    planes_held: float

    def run(self, tile: NetworkInput, progress: Progress) -> tuple[Array, Array]:
        """The restored tile and its expected error. Raises MemoryError if it does not fit."""


def no_progress(fraction: float) -> None:
    pass


def batch_of_one(tile: NetworkInput) -> dict[str, Array]:
    """The network's inputs by name, as views where that is possible."""
    arrays = tile.arrays() | {"image": tile.image[None]}
    return {name: np.asarray(array, np.float32)[None] for name, array in arrays.items()}
