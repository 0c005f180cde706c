"""Giving one view the brightness of another, overall or place by place."""

from __future__ import annotations

import numpy as np

from ...resampling import apply_matrices, cosine_basis
from .views import DARK, Lattice, View

# Shading may change over this distance, which is far more than any lesion or gyrus spans.
_SHADING_MM = 60
# A penalty on its slope, which keeps it level wherever the scans do not hold it.
_STIFFNESS = 2e-3
# A difference of this share of the head's brightness is more likely an artefact than shading.
_OUTLIER = 0.08


def gain_matched(view: View, reference: View, lattice: Lattice) -> View:
    shared = lattice.shared(view, reference)
    own, wanted = (np.maximum(each.image[shared], 1e-3) for each in (view, reference))
    ratios = np.sort(np.log(own / wanted)[own * wanted >= np.median(own * wanted)])
    # The middle of the densest quarter, since a ghost can brighten most of a head.
    quarter = len(ratios) // 4
    start = np.argmin(ratios[quarter:] - ratios[: len(ratios) - quarter])
    gain = np.exp(ratios[start + quarter // 2])
    return view.divided(np.full_like(view.image, gain), shared)


def shading_matched(view: View, reference: View, lattice: Lattice) -> View:
    """Divides out the smooth field, a short cosine series, that best explains their ratio."""
    view = gain_matched(view, reference, lattice)
    shared = lattice.shared(view, reference) & (np.minimum(view.image, reference.image) > DARK)
    if not shared.any():
        return view
    shape, extent_mm = lattice.grid.shape, lattice.grid.extent_mm
    counts = np.minimum(np.ceil(extent_mm.round(2) / _SHADING_MM).astype(int) + 1, shape)
    bases = [cosine_basis(size, count) for size, count in zip(shape, counts, strict=True)]
    products = [(basis[:, None] * basis).reshape(-1, basis.shape[1]) for basis in bases]
    waves = np.indices(counts).reshape(3, -1).T * _SHADING_MM / extent_mm
    penalty = np.diag(_STIFFNESS * np.square(waves).sum(axis=1) + 1e-9)
    log_gain = np.zeros(shape, np.float32)
    for _ in range(4):
        matched = view.image * np.exp(-log_gain)
        # Regressing on the mean of the two keeps either one's noise from biasing the gain.
        level, difference = (matched + reference.image) / 2, matched - reference.image
        weights = shared * level / (1 + (difference / _OUTLIER) ** 2)
        normal = apply_matrices(weights * level, products).reshape(np.repeat(counts, 2))
        normal = normal.transpose(0, 2, 4, 1, 3, 5).reshape(penalty.shape)
        target = apply_matrices(weights * (difference + level * log_gain), bases)
        series = np.linalg.solve(normal + penalty, target.ravel()).reshape(counts)
        log_gain = apply_matrices(series, [basis.T for basis in bases])
        # Where nothing holds the series, it may not stray beyond what it is in the head.
        log_gain = log_gain.clip(log_gain[shared].min(), log_gain[shared].max())
    return view.divided(np.exp(log_gain), shared)
