"""How tissue contrast changes with field strength and pulse sequence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..head import brain_mask, dilate
from ..volume import Array, Volume


@dataclass(frozen=True)
class Tissue:
    proton_density: float
    t1_ms: float
    t2_ms: float


# CSF, grey and white matter. 50 mT: O'Reilly and Webb, doi:10.1002/mrm.29009.
TISSUES_50_MT = (Tissue(1.0, 3528, 1627), Tissue(0.84, 329, 97), Tissue(0.69, 273, 92))
# Jordanova et al., doi:10.1007/s10334-023-01095-x, who give no CSF.
TISSUES_64_MT = (TISSUES_50_MT[0], Tissue(0.84, 377, 105), Tissue(0.69, 254, 81))


@dataclass(frozen=True, kw_only=True)
class PulseSequence:
    """A spin echo, with an inversion if `ti_ms` is set, or else a spoiled gradient echo."""

    tr_ms: float
    te_ms: float
    ti_ms: float | None = None
    flip_degrees: float = 90
    tissues: tuple[Tissue, Tissue, Tissue] = TISSUES_64_MT

    def contrast(self, scalp_gain: float = 1.0) -> Contrast:
        """The magnitudes of CSF, grey and white matter, with E1 = exp(-TR / T1):

        inversion:  PD |1 - 2 exp(-TI / T1) + E1| exp(-TE / T2)
        otherwise:  PD sin(a) (1 - E1) / (1 - cos(a) E1) exp(-TE / T2)
        """
        density, t1_ms, t2_ms = np.array(
            [(tissue.proton_density, tissue.t1_ms, tissue.t2_ms) for tissue in self.tissues]
        ).T
        remaining = np.exp(-self.tr_ms / t1_ms)
        if self.ti_ms is None:
            flip = np.radians(self.flip_degrees)
            excited = np.sin(flip) * (1 - remaining) / (1 - np.cos(flip) * remaining)
        else:
            excited = abs(1 - 2 * np.exp(-self.ti_ms / t1_ms) + remaining)
        return Contrast(tuple(density * excited * np.exp(-self.te_ms / t2_ms)), scalp_gain)


@dataclass(frozen=True)
class Contrast:
    """The signals of CSF, grey and white matter, and a factor on all that is outside the brain."""

    signals: tuple[float, float, float]
    scalp_gain: float = 1.0


def tissue_levels(brain_values: Array) -> Array:
    """The brightness of CSF, grey and white matter in a T1 scan, by k-means in one dimension."""
    values = np.sort(brain_values[:: max(1, len(brain_values) // 50_000)])
    levels = np.percentile(values, [5, 40, 85])
    for _ in range(20):
        groups = np.split(values, np.searchsorted(values, (levels[:-1] + levels[1:]) / 2))
        levels = np.array(
            [np.median(g) if g.size else old for g, old in zip(groups, levels, strict=True)]
        )
    # The darkest cluster is mostly partial volume; pure CSF is its dark end.
    levels[0] = np.percentile(values, 2)
    return np.asarray(levels)


def with_tissue_signals(t1_voxels: Array, levels: Array, signals: Array) -> Array:
    """Mixes `signals` by each voxel's tissue fractions, read linearly between `levels`."""
    mixed = np.interp(t1_voxels, levels, signals).astype(np.float32)
    # Texture brighter than pure white matter would otherwise be flattened.
    above = np.maximum(t1_voxels / np.float32(levels[-1]) - 1, 0)
    return np.asarray(mixed + above * np.float32(signals[-1] / 2))


def at_low_field(t1_scan: Volume, head: Array, contrast: Contrast) -> Array:
    """The brain in `contrast`, at its old mean."""
    voxels = t1_scan.voxels
    brain = brain_mask(t1_scan, head)
    csf, grey, white = tissue_levels(voxels[brain])
    # Half of pure grey matter lies below its median, and must not be read as holding CSF.
    levels = np.array([csf, grey - (grey - csf) / 3, grey, white])
    changed = with_tissue_signals(voxels[brain], levels, np.take(contrast.signals, [0, 1, 1, 2]))
    result = np.where(dilate(brain, 4), voxels, voxels * np.float32(contrast.scalp_gain))
    result[brain] = changed * (voxels[brain].mean() / changed.mean())
    return result
