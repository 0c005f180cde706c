"""Measuring a head's brightness, and how much its quietest tissue fluctuates.

In a raw scan that is the noise. In a denoised one it is whatever is left, anatomy included, so no
measurement here is ever more than a hint.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..head import head_outline
from ..resampling import cosine_basis
from ..volume import Array, AxisOrder, Volume

_BLOCK_MM = 8
_MOST_BLOCKS = 5000
_MOST_VOXELS = 500_000
_QUIET_SHARE = 0.025
_BAND_STARTS = (1, 3, 5)


@dataclass(frozen=True, eq=False)
class Levels:
    """The head's mean and the noise, in the scan's units, and the head's outline on 4 mm cells."""

    brightness: float
    noise: float
    outline: Array

    @property
    def snr(self) -> float:
        return self.brightness / self.noise


def measure(scan: Volume) -> Levels:
    """The same in any order of the axes. The outline's are in the scan's own."""
    order = AxisOrder.to_ras(scan.grid)
    scan = order.of_volume(scan)
    outline, brightness = head_outline(scan)
    block = np.clip(np.rint(_BLOCK_MM / scan.spacing_mm), 2, 12).astype(int)
    power = _quiet_power(scan.voxels, block, outline, brightness)
    # Even the quietest tissue has anatomy, most of it in the lowest cosines.
    orders = _orders(power.shape)
    variance = power[orders >= min(4, orders.max())].mean()
    # The floor keeps a drawn, noiseless image from dividing by zero.
    return Levels(
        brightness,
        brightness * float(np.sqrt(max(variance, 1e-8))),
        order.inverse().of_voxels(outline),
    )


def texture(image: Array, outline: Array) -> Array:
    """The quietest tissue's root mean square, in three bands of frequency along each axis."""
    power = _quiet_power(image, np.full(3, _BLOCK_MM), outline, 1)
    power = np.pad(
        power * (_orders(power.shape) > 1) / power.size,
        [(0, _BLOCK_MM - size) for size in power.shape],
    )
    spectra = [power.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    return np.sqrt(np.add.reduceat(spectra, _BAND_STARTS, axis=1), dtype=np.float32).ravel()


def _quiet_power(voxels: Array, block: Array, outline: Array, unit: float) -> Array:
    """The power of each cosine in the quietest blocks, with their means left out."""
    blocks = _tissue_blocks(voxels, np.minimum(block, voxels.shape), outline) / np.float32(unit)
    shape = blocks.shape[1:]
    bases = [cosine_basis(size, size).astype(np.float32) for size in shape]
    power = np.square(np.einsum("nijk,ui,vj,wk->nuvw", blocks, *bases, optimize=True))
    power = power.reshape(len(power), -1)
    power[:, 0] = 0
    is_odd = _orders(shape).ravel() % 2 == 1
    count = max(round(_QUIET_SHARE * len(power)), 1)
    # Odd and even coefficients of stationary noise are independent, so ranking the blocks on one
    # half and measuring the other keeps luck from passing for quiet. The measured half still has a
    # small say, since a ridge through a block's middle is quiet in one half only.
    even, odd = (
        power[np.argsort(power @ np.where(half, 1, 0.1).astype(np.float32))[:count]].mean(axis=0)
        for half in (is_odd, ~is_odd)
    )
    return np.where(is_odd, odd, even).reshape(shape)


def _tissue_blocks(voxels: Array, block: Array, outline: Array) -> Array:
    """At fixed pseudo-random places in the head, away from bone, masks and clipping."""
    windows = sliding_window_view(voxels, tuple(block))
    rng, cells = np.random.default_rng(0), np.argwhere(outline)
    count = min(_MOST_BLOCKS, _MOST_VOXELS // int(block.prod()))
    places = cells[rng.integers(len(cells), size=count)] + rng.random((count, 3))
    corners = np.rint(places / outline.shape * voxels.shape - block / 2).astype(int)
    blocks = windows[tuple(np.clip(corners, 0, np.subtract(windows.shape[:3], 1)).T)]
    values = blocks.reshape(len(blocks), -1)
    means = values.mean(axis=1)
    is_tissue = (means > 0.5 * np.median(means)) & values.all(axis=1)
    is_tissue &= np.mean(values == values.max(axis=1, keepdims=True), axis=1) < 0.3
    return np.asarray(blocks[is_tissue] if is_tissue.any() else blocks)


def _orders(shape: tuple[int, ...]) -> Array:
    return np.asarray(np.indices(shape).sum(axis=0))
