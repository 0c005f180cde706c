"""Making a low-field scan from a high-field one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import __version__
from ..errors import LowFieldError
from ..head import head_mask
from ..io import Image, as_volume
from ..limits import check_grid
from ..volume import Array, AxisOrder, Volume, contiguous
from .contrast import at_low_field
from .presets import PRESETS, Preset


def simulate(
    volume: Image,
    *,
    preset: str | Preset = "paper",
    snr: float | None = None,
    spacing_mm: float | Sequence[float] | None = None,
    seed: int = 0,
) -> Volume:
    """A low-field scan of the same field of view, in the same units and axis order.

    `snr` and `spacing_mm` override the preset's. Spacings run left-right, back-front and foot-head
    whatever the order of the voxel axes.
    """
    chosen, volume = choose_preset(preset, snr=snr, spacing_mm=spacing_mm), as_volume(volume)
    acquisition, order = chosen.acquisition, AxisOrder.to_ras(volume.grid)
    grid = acquisition.stored_grid(order.of_grid(volume.grid))
    check_grid(grid, "The simulated scan")
    rng = _generator(seed, volume)
    anatomy, head = _in_contrast(order.of_volume(volume), chosen)
    head_mean = float(anatomy.voxels[head].mean())
    voxels = acquisition.scan(anatomy.voxels, anatomy.grid, head=head, head_mean=head_mean, rng=rng)
    metadata = {
        **volume.metadata,
        "processing": f"LowFieldDenoise {__version__} simulated",
        "noise_sigma": head_mean / acquisition.snr,
    }
    return order.inverse().of_volume(Volume(voxels, grid.ijk_to_ras, metadata))


def ground_truth(volume: Volume, *, preset: str | Preset = "paper", seed: int = 0) -> Volume:
    """What `simulate` scans with this seed: the volume in the preset's contrast and shading."""
    chosen, order = choose_preset(preset), AxisOrder.to_ras(volume.grid)
    if not (chosen.contrast or chosen.acquisition.coil_unevenness):
        return volume
    anatomy, _ = _in_contrast(order.of_volume(volume), chosen)
    shaded = chosen.acquisition.shaded(anatomy.voxels, anatomy.grid, _generator(seed, volume))
    return order.inverse().of_volume(anatomy.with_voxels(shaded))


def _in_contrast(high: Volume, preset: Preset) -> tuple[Volume, Array]:
    voxels = contiguous(high.voxels)
    head = head_mask(voxels)
    changed = at_low_field(high, head, preset.contrast) if preset.contrast else voxels
    return high.with_voxels(changed), head


def _generator(seed: int, volume: Volume) -> np.random.Generator:
    """Each scan that `process_folder` hands over gets its own noise from one seed."""
    if seed < 0:
        raise LowFieldError(f"The seed must be zero or more, not {seed}.")
    return np.random.default_rng([seed, *map(ord, volume.metadata.get("name_in_cohort", ""))])


def choose_preset(
    preset: str | Preset,
    *,
    snr: float | None = None,
    spacing_mm: float | Sequence[float] | None = None,
) -> Preset:
    if isinstance(preset, str):
        if preset not in PRESETS:
            raise LowFieldError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
        preset = PRESETS[preset]
    changes: dict[str, Any] = {} if snr is None else {"snr": snr}
    if spacing_mm is not None:
        sizes = np.repeat(spacing_mm, 3) if np.ndim(spacing_mm) == 0 else np.asarray(spacing_mm)
        changes["spacing_mm"] = tuple(sizes.tolist())
    return replace(preset, acquisition=replace(preset.acquisition, **changes))
