"""Finding the head in a scan."""

from __future__ import annotations

import numpy as np

from .errors import LowFieldError
from .resampling import average_resize, sinc_resize
from .volume import Array, Volume

TARGET_SPACING_MM = 1.0
_MARGIN_MM = 8
# As a share of the brightest fluid or fat.
_FAINTEST_TISSUE = 0.02
# Of a head's outer 4 mm, under 3% passes for brain; of a skull-stripped scan's, 12% and more.
_MOST_BRAIN_AT_SURFACE = 0.06


def head_mask(voxels: Array) -> Array:
    """Above half of Otsu's threshold, opened, closed by 4 voxels, with holes filled."""
    from scipy import ndimage

    # Files keep the first index fastest, and every step is slower against that grain.
    if voxels.flags.fnc:
        return head_mask(voxels.T).T
    bright = voxels > head_threshold(voxels)
    # Repeating the edge keeps a head that the field of view cuts from being worn away there.
    mask = dilate(erode(np.pad(bright, 4, mode="edge"), 1), 1)
    mask = erode(dilate(mask, 4), 4)[4:-4, 4:-4, 4:-4]
    if not mask.any() or voxels.min() == voxels.max():
        raise LowFieldError("No head was found: the image is empty or holds only noise.")
    regions, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(regions[1:-1, 1:-1, 1:-1] != regions[0, 0, 0])


def head_outline(scan: Volume) -> tuple[Array, float]:
    """Quickly, on 4 mm cells: all that lies between bright ones, and its mean brightness."""
    cells = average_resize(scan.voxels, scan.grid.respaced(np.maximum(scan.spacing_mm, 4)).shape)
    ceiling = np.percentile(cells[cells >= min(cells.mean(dtype=float), cells.max())], 97)
    otsu = otsu_threshold(np.minimum(cells, ceiling))
    # Noise lifts the air, by up to a third of the head's brightness.
    air = np.percentile(cells, 5)
    bright = cells >= min((air + otsu) / 2 if air < 0.7 * otsu else otsu / 2, cells.max())
    bright |= _outshone_body(cells, bright, ceiling)
    spans = [
        np.logical_or.accumulate(bright, axis)
        & np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis)
        for axis in range(3)
    ]
    outline = np.sum(spans, axis=0) >= 2
    return outline, max(float(cells[outline].mean(dtype=float)), 1e-30)


def _outshone_body(cells: Array, bright: Array, ceiling: float) -> Array:
    """Tissue that passed for air beside fluid or fat: a solid body, and the larger of the two."""
    dark = cells[~bright & (cells > 0)]
    if not dark.size:
        return bright
    air, most = np.percentile(dark, [5, 75])
    body = cells > max(otsu_threshold(np.minimum(dark, most)), 2 * air, _FAINTEST_TISSUE * ceiling)
    return body if np.sum(erode(body, 2) & ~bright) > bright.sum() else bright


def brain_mask(t1_scan: Volume, head: Array) -> Array:
    """A rough brain: the largest body of tissue that survives cutting every thin bridge."""
    from scipy import ndimage

    grid = t1_scan.grid.respaced([2, 2, 2])
    voxels = average_resize(t1_scan.voxels, grid.shape)
    # The brighter part of a whole head is mostly brain, while its median may be the neck's.
    typical, bright = np.percentile(t1_scan.voxels[erode(head, 2)], [50, 80])
    tissue = voxels > 0.6 * typical
    bodies, count = ndimage.label(erode(tissue & (voxels > 0.5 * bright), 3))
    if not count:
        raise LowFieldError(
            "No brain was found. Changing contrast needs a T1 scan of a whole brain."
        )
    core = bodies == 1 + np.argmax(np.bincount(bodies.ravel())[1:])
    grown = ndimage.binary_dilation(core, iterations=6, mask=tissue)
    outline = average_resize(head, grid.shape) > 0.5
    rim = outline & ~erode(outline, 2)
    if np.count_nonzero(grown[rim]) > _MOST_BRAIN_AT_SURFACE * np.count_nonzero(rim):
        # With no skull all tissue is brain, also the thin gyri of an atrophic one.
        grown = tissue
    brain = ndimage.binary_fill_holes(erode(dilate(np.pad(grown, 5), 4), 4)[5:-5, 5:-5, 5:-5])
    return np.asarray(head & (average_resize(brain.astype(np.float32), head.shape) > 0.4))


def head_threshold(voxels: Array) -> float:
    """Half of Otsu's threshold, taken with the brightest 1% clipped."""
    values = voxels.flatten("K")
    ceiling = np.percentile(values, 99, overwrite_input=True)
    if ceiling > values.min():
        np.minimum(values, ceiling, out=values)
    return otsu_threshold(values) / 2


def otsu_threshold(values: Array) -> float:
    counts, edges = np.histogram(values, bins=256)
    levels = (edges[:-1] + edges[1:]).astype(np.float64) / 2
    share_below = np.cumsum(counts) / values.size
    mean_below = np.cumsum(counts * levels) / values.size
    spread = np.maximum(share_below * (1 - share_below), 1e-12)
    separation = (mean_below[-1] * share_below - mean_below) ** 2 / spread
    return float(levels[np.argmax(separation[:-1])])


def dilate(mask: Array, steps: int) -> Array:
    """Grows by face neighbours. Shifted ORs are ten times quicker than SciPy's general routine."""
    for _ in range(steps):
        grown = mask.copy(order="K")
        for axis in range(mask.ndim):
            target, source = grown.swapaxes(0, axis), mask.swapaxes(0, axis)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        mask = grown
    return mask


def erode(mask: Array, steps: int) -> Array:
    return ~dilate(~mask, steps)


def bounding_box(mask: Array, margin: int = 0) -> tuple[slice, ...]:
    box = []
    for axis, size in enumerate(mask.shape):
        filled = np.flatnonzero(mask.any(axis=tuple({0, 1, 2} - {axis})))
        box.append(slice(max(filled[0] - margin, 0), min(filled[-1] + 1 + margin, size)))
    return tuple(box)


def as_reference(volume: Volume) -> Volume:
    """A high-field scan as training and scoring use it: at 1 mm, cut to the head plus 8 mm."""
    grid = volume.grid.respaced([TARGET_SPACING_MM] * 3)
    voxels = np.maximum(sinc_resize(volume.voxels, grid.shape), 0)
    box = bounding_box(head_mask(voxels), _MARGIN_MM)
    return Volume(voxels, grid.ijk_to_ras, volume.metadata).cropped(box)
