"""The range of scanners that training draws from."""

from __future__ import annotations

import numpy as np

from ...simulation.acquisition import Acquisition, Sampling
from ...simulation.presets import PRESETS


def draw_acquisition(scanner: str, rng: np.random.Generator) -> Acquisition:
    if scanner == "any":
        return _random_acquisition(rng)
    return PRESETS[scanner].acquisition.slices_last()


def _random_acquisition(rng: np.random.Generator) -> Acquisition:
    """Mostly 1.5 mm cubes or 5 mm slices, with a tail to either side. Slices stack last."""

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    family = rng.random()
    if family < 0.48:
        spacing_mm, snr = np.full(3, between(1.4, 1.65)), between(4, 18)
    elif family < 0.78:
        spacing_mm, snr = np.array([*[between(1.4, 1.8)] * 2, between(4.5, 5.5)]), between(7, 28)
    elif family < 0.86:
        in_plane = [max(between(0.9, 3), 1) for _ in range(2)]
        spacing_mm, snr = np.array([*in_plane, between(3, 8)]), between(4, 50)
    elif family < 0.94:
        spacing_mm = np.maximum(between(1.1, 2.8) * rng.lognormal(0, 0.12, 3), 1)
        snr = between(3, 50)
    else:
        spacing_mm, snr = np.ones(3), between(4, 80)
    is_processed = rng.random() < 0.15
    taper = rng.uniform(0, 1) * is_processed * np.array([1, 1, spacing_mm[2] < 3])
    zero_fill = between(1, 2) if is_processed else 1
    sampling: Sampling = "linear" if rng.random() < (0.5 if family < 0.48 else 0.1) else "kspace"
    profiles: list[Sampling] = ["box", "box", "box", "box", "kspace", "gaussian"]
    return Acquisition(
        spacing_mm=tuple(spacing_mm),
        snr=snr * (1 + taper[0]),
        sampling=sampling,
        slice_profile=profiles[rng.integers(len(profiles))],
        stored_spacing_mm=tuple(np.where(spacing_mm < 3, spacing_mm / zero_fill, spacing_mm)),
        taper=tuple(taper),
        coil_unevenness=rng.uniform(0, 0.3) * (rng.random() < 0.3),
        noise_unevenness=rng.uniform(0, 0.25) * (rng.random() < 0.2),
        masks_air=rng.random() < 0.08,
    )
