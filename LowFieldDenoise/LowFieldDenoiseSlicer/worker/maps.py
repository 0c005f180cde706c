"""Maps for the views: of the head alone, each with a colour scale that suits it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.evaluation.metrics import memory_order
from LowFieldDenoiseLib.head import head_outline
from LowFieldDenoiseLib.resampling import sinc_resize

from .messages import Denoised, Evidence, Image, Map

# A few extreme voxels must not set the scale.
_SCALE_PERCENTILE = 99.9


def evidence(scans: Sequence[lfd.Volume], restorations: Sequence[lfd.Restoration]) -> Denoised:
    def of_one(restoration: lfd.Restoration) -> Evidence:
        removed = [
            in_head(each, scan) if each else None
            for each, scan in zip(restoration.removed_maps, scans, strict=True)
        ]
        return Evidence(removed, in_head(restoration.uncertainty, scans[0]))

    results = [restoration.result for restoration in restorations]
    return Denoised([of_one(each) for each in restorations], between(results, scans[0]))


def between(results: Sequence[lfd.Volume], scan: lfd.Volume) -> Map | None:
    """The second model's result minus the first's, which lie on one grid."""
    if len(results) != 2:
        return None
    difference = results[1].with_voxels(results[1].voxels - results[0].voxels)
    return in_head(difference, scan)


def in_head(volume: lfd.Volume, scan: lfd.Volume) -> Map:
    """The air's noise, or its offset, would outshine the head. Both fill one box."""
    order = memory_order(volume.voxels)
    cells = head_outline(order.of_volume(scan))[0].astype(np.float32)
    outline = sinc_resize(cells, order.of_voxels(volume.voxels).shape) > 0.5
    return _scaled(volume.with_voxels(volume.voxels * order.inverse().of_voxels(outline)))


def _scaled(volume: lfd.Volume) -> Map:
    sample = np.abs(volume.voxels[::2, ::2, ::2]).ravel("K")
    limit = np.percentile(sample[sample > 0], _SCALE_PERCENTILE) if sample.any() else 1
    return Map(Image.of(volume), float(f"{limit:.2g}"))
