"""The range of scanners that training draws from, and what studies then do to their scans."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...models.card import TrainedRanges
from ...simulation.acquisition import Acquisition
from ...simulation.filters import FILTERS
from ...simulation.operator import Profile
from ...simulation.presets import PRESETS, Preset

_SLICE_PROFILES: tuple[Profile, ...] = ("box", "box", "box", "box", "kspace", "kspace", "gaussian")


@dataclass(frozen=True)
class Protocol:
    """The first scan's acquisition, how many scans the session has, and whether it is resampled."""

    acquisition: Acquisition
    scan_count: int = 1
    is_resampled: bool = False


def draw_protocol(scanner: str | Preset, rng: np.random.Generator) -> Protocol:
    if scanner == "any":
        families, shares = zip(*_FAMILIES.items(), strict=True)
        protocol = Protocol(*families[rng.choice(len(families), p=shares)](rng))
        unevenness = rng.uniform(0, 0.25) * (rng.random() < 0.2)
        return replace(
            protocol, acquisition=replace(protocol.acquisition, noise_unevenness=unevenness)
        )
    preset = PRESETS[scanner] if isinstance(scanner, str) else scanner
    # The anatomy has its own shading. Sessions keep a fine-tuned model able to fuse them.
    acquisition = replace(preset.acquisition.slices_last(), coil_unevenness=0)
    return Protocol(acquisition, _scan_count(rng) if rng.random() < _FAMILIES[_session] else 1)


def trained_ranges(scanner: str | Preset, *, has_sessions: bool) -> TrainedRanges:
    if scanner == "any":
        return TrainedRanges((1, 3), (1, 10), lowest_snr=3, sessions=has_sessions)
    preset = PRESETS[scanner] if isinstance(scanner, str) else scanner
    stored_mm = preset.acquisition.stored_spacing_mm or preset.spacing_mm
    finest, middle, thickest = sorted(map(float, stored_mm))
    return TrainedRanges((finest, middle), (thickest, thickest), float(preset.snr), has_sessions)


_Drawn = tuple[Acquisition, int, bool]


def _cubes(rng: np.random.Generator) -> _Drawn:
    spacing_mm = np.full(3, _between(1.4, 1.65, rng))
    return _raw(spacing_mm, _between(4, 18, rng), rng, linear_share=0.5), 1, False


def _slices(rng: np.random.Generator) -> _Drawn:
    spacing_mm = np.array([*[_between(1.4, 1.8, rng)] * 2, _between(4.5, 5.5, rng)])
    return _raw(spacing_mm, _between(7, 30, rng), rng), 1, False


def _exported(rng: np.random.Generator) -> _Drawn:
    """Thick slices that are denoised, resampled, or both."""
    acquisition, kind = _slices(rng)[0], rng.random()
    return _denoised(acquisition, rng) if kind < 0.72 else acquisition, 1, kind > 0.42


def _zero_filled(rng: np.random.Generator) -> _Drawn:
    spacing_mm = np.array([_between(1.2, 2.5, rng), _between(1.7, 2.5, rng), _between(5, 10, rng)])
    spacing_mm[:2] = rng.permutation(spacing_mm[:2])
    acquisition = replace(
        _raw(spacing_mm, _between(7, 22, rng), rng),
        stored_spacing_mm=(1, 1, spacing_mm[2] / rng.choice([1, 2, 2])),
        taper=tuple(rng.uniform(0, 1, 3) * (rng.random(3) < 0.5)),
    )
    return acquisition, 1, False


def _session(rng: np.random.Generator) -> _Drawn:
    acquisition = (_slices if rng.random() < 0.8 else (_cubes, _fine, _unusual)[rng.choice(3)])(
        rng
    )[0]
    is_denoised = rng.random() < 0.4
    return _denoised(acquisition, rng) if is_denoised else acquisition, _scan_count(rng), False


def _unusual(rng: np.random.Generator) -> _Drawn:
    if rng.random() < 0.5:
        spacing_mm = np.array([*_between(1, 3, rng) * rng.lognormal(0, 0.1, 2), rng.uniform(3, 10)])
    else:
        spacing_mm = _between(1.1, 3, rng) * rng.lognormal(0, 0.12, 3)
    spacing_mm = np.maximum(spacing_mm, 1)
    acquisition = _raw(spacing_mm, _between(3, 50, rng), rng)
    if rng.random() < 0.35:
        stored_mm = np.maximum(spacing_mm / rng.choice([1, 1.3, 1.6, 2], 3), 1)
        acquisition = replace(acquisition, stored_spacing_mm=tuple(stored_mm))
    is_denoised = rng.random() < 0.35
    return _denoised(acquisition, rng) if is_denoised else acquisition, 1, rng.random() < 0.2


def _fine(rng: np.random.Generator) -> _Drawn:
    """A clinical scanner's slices, or 1 mm cubes, which at best need nothing."""
    in_plane_mm = max(_between(0.7, 1.3, rng), 1)
    is_sliced = rng.random() < 0.45
    spacing_mm = np.array([in_plane_mm, in_plane_mm, rng.uniform(3, 7)] if is_sliced else [1] * 3)
    return _raw(spacing_mm, _between(4, 60, rng) if rng.random() < 0.6 else 1000, rng), 1, False


_FAMILIES = {
    _cubes: 0.24,
    _slices: 0.12,
    _exported: 0.18,
    _zero_filled: 0.08,
    _session: 0.25,
    _unusual: 0.05,
    _fine: 0.08,
}


def _raw(
    spacing_mm: np.ndarray, snr: float, rng: np.random.Generator, linear_share: float = 0.08
) -> Acquisition:
    return Acquisition(
        spacing_mm=tuple(spacing_mm),
        snr=snr,
        sampling="linear" if rng.random() < linear_share else "kspace",
        slice_profile=_SLICE_PROFILES[rng.integers(len(_SLICE_PROFILES))],
    )


def _denoised(acquisition: Acquisition, rng: np.random.Generator) -> Acquisition:
    if rng.random() < 0.25:
        # A scanner's own network leaves a soft image with little noise.
        taper = rng.uniform(0.3, 1) * np.array([1, 1, rng.random() * (rng.random() < 0.5)])
        acquisition = replace(acquisition, taper=tuple(taper), snr=acquisition.snr * 2.5)
    name = list(FILTERS)[rng.integers(len(FILTERS))]
    return replace(acquisition, denoiser=name, denoiser_strength=_between(0.5, 1.8, rng))


def _scan_count(rng: np.random.Generator) -> int:
    return int(rng.choice([2, 3, 4, 6], p=[0.27, 0.62, 0.08, 0.03]))


def _between(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
