"""What training says of a model: how it is built, what it was taught, and how well it did."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

ObjectiveName = Literal["paired", "cycle"]


@dataclass(frozen=True)
class Architecture:
    """`blocks` counts the residual blocks at each level. Quantised ones run in 8 bits on a CPU."""

    network: Literal["unet", "resnet"]
    channels: int
    blocks: tuple[int, ...]
    is_quantised: bool = False
    bottleneck_mm: int = 4


@dataclass(frozen=True)
class TrainedRanges:
    """The scans that training showed the network. `slice_mm` is a voxel's longest side."""

    in_plane_mm: tuple[float, float]
    slice_mm: tuple[float, float]
    lowest_snr: float
    sessions: bool


@dataclass(frozen=True)
class ScanCounts:
    high_field_scans: int
    low_field_scans: int
    validation_scans: int


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    """`earlier_settings` are those that were changed on resuming, each with its `until_step`."""

    data: ScanCounts
    recipe: dict[str, Any]
    earlier_settings: tuple[dict[str, Any], ...] = ()
    steps: int
    seconds: float
    device: str
    processes: int
    started_from: TrainingRun | None = None


@dataclass(frozen=True)
class Validation:
    """Mean PSNR in dB on held-out subjects, of the weights at `step` and of interpolation."""

    step: int
    psnr: float
    input_psnr: float


@dataclass(frozen=True)
class LesionTest:
    """The share of a lesion's contrast that survives on such a scan, by its diameter in mm."""

    voxel_mm: tuple[float, float, float]
    snr: float
    contrast_kept: dict[int, float]

    def __post_init__(self) -> None:
        if not all(value > 0 for value in (*self.voxel_mm, self.snr)):
            raise ValueError("a voxel's side or the SNR is not positive")


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    architecture: Architecture
    objective: ObjectiveName
    trained_ranges: TrainedRanges
    training: TrainingRun
    validation: Validation | None = None
    lesion_tests: tuple[LesionTest, ...] = ()

    def nearest_lesion_test(
        self, voxel_mm: Sequence[float], snr: float | None = None
    ) -> LesionTest | None:
        """Nearest by ratios of the voxel's sides, in any order, and of the SNR if that is known."""

        def distance(test: LesionTest) -> float:
            pairs = list(zip(sorted(test.voxel_mm), sorted(voxel_mm), strict=True))
            if snr and math.isfinite(snr):
                pairs.append((test.snr, snr))
            return sum(math.log(tested / asked) ** 2 for tested, asked in pairs)

        return min(self.lesion_tests, key=distance, default=None)
