"""High-field scans made ready for training once, and then read from disk a patch at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...head import as_reference, erode, head_mask
from ...inference.noise import measure
from ...simulation.contrast import Contrast, at_low_field, tissue_levels
from ...volume import Array, AxisOrder, Volume
from .label_maps import LabelMap
from .patches import patch_centres

# A bare brain is about 1.5 litres and has exact zeros around it; a head is half as much again.
_LARGEST_BRAIN_MM3 = 2.3e6
_AMPLE_SNR = 25
_LABEL_MAP_SHARE = 0.15
# Cohorts are mostly T1, and low-field work mostly T2 and FLAIR.
_OTHER_CONTRAST_WORTH = 4


@dataclass(frozen=True, eq=False)
class Subject:
    """A scan at 1 mm in RAS order, scaled so that the head's mean is 1.

    `tissue_levels` is empty if it is no T1 scan, or was given a scanner's own contrast. It then
    keeps the contrast that it has.
    """

    voxels: Array
    head: Array
    centres: Array
    tissue_levels: Array
    is_stripped: Array
    snr: Array
    is_t1: Array

    @classmethod
    def from_scan(
        cls, scan: Volume, contrast: Contrast | None = None, is_t1: bool = True
    ) -> Subject:
        """Only a T1 scan can be given another `contrast`."""
        reference = as_reference(AxisOrder.to_ras(scan.grid).of_volume(scan))
        head = head_mask(reference.voxels)
        voxels = at_low_field(reference, head, contrast) if contrast and is_t1 else reference.voxels
        voxels = voxels / voxels[head].mean()
        core = voxels[erode(head, 3)]
        is_variable = is_t1 and not contrast
        levels = tissue_levels(core if core.size else voxels[head]) if is_variable else np.empty(0)
        air = voxels[~head]
        return cls(
            voxels=voxels.astype(np.float16),
            head=head,
            centres=patch_centres(head),
            tissue_levels=levels,
            is_stripped=np.array(
                head.sum() < _LARGEST_BRAIN_MM3 and air.size > 0 and np.median(air) < 0.01
            ),
            snr=np.array(measure(reference).snr),
            is_t1=np.array(is_t1),
        )


class Cohort:
    """Draws whole heads as often as bare brains, however few, since heads are all that users have.

    Within each group, a scan with visible noise of its own is drawn less: it teaches keeping noise.
    """

    def __init__(self, subjects: Sequence[Subject], label_maps: Sequence[LabelMap] = ()) -> None:
        self._label_maps = label_maps
        self.subjects = subjects
        is_stripped = np.array([bool(subject.is_stripped) for subject in subjects])
        worth = np.clip([subject.snr / _AMPLE_SNR for subject in subjects], 0.3, 1) ** 1.5
        worth *= [1 if subject.is_t1 else _OTHER_CONTRAST_WORTH for subject in subjects]
        shares = worth / np.where(is_stripped, worth[is_stripped].sum(), worth[~is_stripped].sum())
        self._chances = shares / shares.sum()

    def draw(self, rng: np.random.Generator) -> Subject | LabelMap:
        if self._label_maps and rng.random() < _LABEL_MAP_SHARE:
            return self._label_maps[int(rng.integers(len(self._label_maps)))]
        return self.subjects[rng.choice(len(self.subjects), p=self._chances)]
