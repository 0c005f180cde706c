"""Real low-field scans, prepared once exactly as inference would prepare them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...errors import LowFieldError
from ...head import head_mask
from ...inference.analysis import analyse
from ...inference.preparation import NetworkInput
from ...resampling import coverage, resample
from ...volume import Array, Volume
from .augmentation import Anatomy
from .pairs import Pair, Truth
from .patches import cut, patch_centres, random_centre

_LEAST_PAIR_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class RealScan:
    """`target` is the aligned high-field scan at the same brightness, or empty if there is none."""

    image: Array
    conditions: Array
    slice_phase: Array
    head: Array
    centres: Array
    target: Array

    @classmethod
    def from_scan(cls, low: Volume, high: Volume | None = None) -> RealScan:
        scan = analyse(low)
        given, grid = scan.network_input(), scan.working_grid
        if high is None:
            head, target = head_mask(given.image), np.empty(0)
        else:
            target = resample(high, grid).voxels
            head = head_mask(target) & coverage(high.grid, grid)
            if not np.corrcoef(given.image.ravel(), target.ravel())[0, 1] > _LEAST_PAIR_CORRELATION:
                raise LowFieldError(
                    "It does not lie on its high-field partner. Align the pair first."
                )
            # Only the gain is matched, after allowing for the lift that Rician noise gives.
            power = np.mean(given.image[head] ** 2) - 2 * given.conditions[1] ** 2
            target = target * np.sqrt(power / np.mean(target[head].astype(float) ** 2))
        return cls(
            image=given.image.astype(np.float16),
            conditions=given.conditions,
            slice_phase=given.slice_phase,
            head=head,
            centres=patch_centres(head),
            target=target.astype(np.float16),
        )

    def input_at(self, centre: Array, shape: Array) -> NetworkInput:
        phase = np.stack([cut(row, centre[2:], shape[2:]) for row in self.slice_phase])
        image = cut(self.image, centre, shape).astype(np.float32)
        return NetworkInput(image, np.array(self.conditions), phase)

    def pair_at(self, centre: Array, shape: Array) -> Pair:
        anatomy = Anatomy(
            cut(self.target, centre, shape).astype(np.float32), cut(self.head, centre, shape)
        )
        return Pair(self.input_at(centre, shape), Truth.of(anatomy))

    def random_input(self, size: int, rng: np.random.Generator) -> NetworkInput:
        return self.input_at(random_centre(self.centres, rng), np.full(3, size))

    def random_pair(self, size: int, rng: np.random.Generator) -> Pair:
        return self.pair_at(random_centre(self.centres, rng), np.full(3, size))
