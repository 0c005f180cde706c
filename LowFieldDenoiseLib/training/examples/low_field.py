"""Whole low-field scans, prepared once exactly as inference would prepare them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import LowFieldError
from ...head import head_mask
from ...inference.least_squares import Measurement
from ...inference.preparation import prepare
from ...models.inputs import COVERAGE_CHANNELS, NetworkInput, no_coverage
from ...registration import rigidly_aligned
from ...resampling import coverage, resample
from ...volume import Array, Volume
from ..settings import Settings
from .cohort import Cohort
from .pairs import PATCHES_PER_BLOCK, SIMULATED_SHARE, Pair, Truth, simulated_pairs
from .patches import box_around, cut, patch_centres, random_centre

# Within the head, one contrast reaches twice this even at an SNR of 3, and T1 against T2 about 0.
_LEAST_PAIR_CORRELATION = 0.3


@dataclass(frozen=True, eq=False)
class LowFieldScan:
    """`target` is the aligned high-field scan at the same brightness, or empty if there is none."""

    image: Array
    slice_phase: Array
    voxel_size: Array
    noise: Array
    texture: Array
    head: Array
    centres: Array
    target: Array

    @classmethod
    def from_scan(cls, low: Volume, high: Volume | None = None) -> LowFieldScan:
        prepared = prepare([Measurement(low)])
        given, grid = prepared.given, prepared.grid
        if high is None:
            head, target = head_mask(given.image), np.empty(0)
        else:
            high = rigidly_aligned(high, low)
            target = resample(high, grid).voxels
            head = head_mask(target) & coverage(high.grid, grid)
            if not np.corrcoef(given.image[head], target[head])[0, 1] > _LEAST_PAIR_CORRELATION:
                raise LowFieldError(
                    "Its high-field partner has another contrast. Pair like with like."
                )
            # Only the gain is matched, after allowing for the lift that Rician noise gives.
            power = np.mean(given.image[head] ** 2) - 2 * given.noise**2
            target = target * np.sqrt(power / np.mean(target[head].astype(float) ** 2))
        return cls(
            image=given.image.astype(np.float16),
            slice_phase=given.slice_phase,
            voxel_size=given.voxel_size,
            noise=given.noise,
            texture=given.texture,
            head=head,
            centres=patch_centres(head),
            target=target.astype(np.float16),
        )

    def input_at(self, centre: Array, shape: Array) -> NetworkInput:
        box = box_around(centre, shape, self.image.shape)
        image = self.image[box].astype(np.float32)
        return NetworkInput(
            image=image,
            slice_phase=self.slice_phase[:, box[2]],
            coverage=no_coverage(image.shape),
            voxel_size=self.voxel_size,
            other_scans=np.zeros(COVERAGE_CHANNELS, np.float32),
            noise=self.noise,
            texture=self.texture,
        ).padded_to(tuple(shape))

    def pair_at(self, centre: Array, shape: Array) -> Pair:
        target = cut(self.target, centre, shape).astype(np.float32)
        return Pair(self.input_at(centre, shape), Truth.of(target, cut(self.head, centre, shape)))

    def random_input(self, size: int, rng: np.random.Generator) -> NetworkInput:
        return self.input_at(random_centre(self.centres, rng), np.full(3, size))

    def random_pair(self, size: int, rng: np.random.Generator) -> Pair:
        return self.pair_at(random_centre(self.centres, rng), np.full(3, size))


def paired_examples(
    cohort: Cohort, real: Sequence[LowFieldScan], settings: Settings, rng: np.random.Generator
) -> list[Pair]:
    # Simulated pairs are where a network meets lesions.
    if real and rng.random() > SIMULATED_SHARE:
        chosen = rng.integers(len(real), size=PATCHES_PER_BLOCK)
        return [real[index].random_pair(settings.patch_mm, rng) for index in chosen]
    return simulated_pairs(cohort.draw(rng), settings.patch_mm, settings.scanner, rng)
