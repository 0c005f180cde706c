"""A small input with its known output, by which an export or a device shows that it is right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from ..volume import Array
from .backends.protocol import OUTPUT_NAMES
from .inputs import COVERAGE_CHANNELS, TEXTURE_BANDS, NetworkInput, coverage_shape


@dataclass(frozen=True, eq=False)
class Example:
    given: NetworkInput
    outputs: Sequence[Array]

    def error_of(self, outputs: Sequence[Array]) -> float:
        return relative_error(outputs, self.outputs)

    def to_bytes(self) -> bytes:
        arrays = self.given.arrays() | dict(zip(OUTPUT_NAMES, self.outputs, strict=True))
        return safetensors.numpy.save({n: np.ascontiguousarray(a) for n, a in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Example:
        arrays = safetensors.numpy.load(content)
        outputs = [arrays.pop(name) for name in OUTPUT_NAMES]
        return cls(NetworkInput(**arrays), outputs)


def relative_error(outputs: Sequence[Array], known: Sequence[Array]) -> float:
    """The largest difference, as a share of its output's largest value. NaN counts as infinite."""
    errors = [abs(a - b).max() / abs(b).max() for a, b in zip(outputs, known, strict=True)]
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))


def example_input(alignment: int) -> NetworkInput:
    """Its sides differ, so that axes cannot be mixed up unnoticed."""
    return random_input((3 * alignment, 4 * alignment, 5 * alignment))


def random_input(shape: tuple[int, ...]) -> NetworkInput:
    """Seeded noise in every input, about as large as a scan's values. It holds no anatomy."""
    rng = np.random.default_rng(0)

    def between(low: float, high: float, *size: int) -> Array:
        return rng.uniform(low, high, size).astype(np.float32)

    return NetworkInput(
        image=between(0.5, 1.5, *shape),
        slice_phase=between(-1, 1, 2, shape[2]),
        coverage=between(0, 1, *coverage_shape(shape)),
        voxel_size=np.array([1.5, 1.7, 4], np.float32),
        other_scans=between(0, 1, COVERAGE_CHANNELS),
        noise=between(0.1, 0.2, 1),
        texture=between(0.02, 0.2, TEXTURE_BANDS),
    )
