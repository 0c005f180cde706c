"""A session's scans at one resolution on one coarse lattice, where they can be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...head import dilate, erode, head_outline
from ...registration import blurred, common_blur_mm, depth_mm, positions_ras, sampled
from ...resampling import average_resize
from ...volume import Array, Grid, Volume
from ..noise import measure

# Scalp and skull together are about this thick.
_BRAIN_DEPTH_MM = 14
# Air, bone and most ghosts lie below this share of the head's mean.
DARK = 0.35
# Beside a mask, a place counts as measured if this share of its blur was.
_WHOLE = 0.97


@dataclass(frozen=True, eq=False)
class View:
    """`image` is the blurred scan over `gain`, which brings the head's mean to about 1.

    `reach` is 1 where the scan measured something, and 0 beyond its field of view or its mask.
    `is_whole` marks the places whose blur took in nothing else. `noise_variance` is the image's,
    if the scan's noise is white.
    """

    image: Array
    gain: Array
    reach: Array
    is_whole: Array
    noise_variance: float

    def divided(self, gain: Array, head: Array) -> View:
        return replace(
            self,
            image=self.image / gain,
            gain=self.gain * gain,
            noise_variance=self.noise_variance / float(gain[head].mean()) ** 2,
        )


class Lattice:
    """Points over the first scan's field of view, and a blur that hides every scan's slices."""

    def __init__(self, scans: Sequence[Volume]) -> None:
        first = scans[0].grid
        self.blur_mm = common_blur_mm([scan.grid for scan in scans])
        self.grid = first.respaced(np.minimum(1.5 * self.blur_mm, first.extent_mm / 4))
        outline = head_outline(scans[0])[0].astype(np.float32)
        self.head = average_resize(outline, self.grid.shape) >= 0.5
        self._brain = erode(self.head, round(_BRAIN_DEPTH_MM / self.grid.spacing_mm.max()))

    def view(self, scan: Volume) -> View:
        places, own = positions_ras(self.grid), scan.grid.respaced([0.8 * self.blur_mm] * 3)
        image, depth = sampled(blurred(scan, self.blur_mm, own), places), depth_mm(own, places)
        reach = (depth > 0).astype(np.float32)
        if (masked := masked_voxels(scan)).any():
            reach *= sampled(blurred(scan.with_voxels(~masked), self.blur_mm, own), places)
            # The blur rings at the edge of a mask, in the image and in `reach` alike.
            image /= np.maximum(reach, _WHOLE)
        is_whole = (reach > _WHOLE) & (depth > min(self.blur_mm, scan.grid.extent_mm.min() / 4))
        levels = measure(scan)
        voxels_blurred = (2 * np.sqrt(np.pi) * self.blur_mm) ** 3 / scan.spacing_mm.prod()
        gain = np.full(self.grid.shape, levels.brightness, np.float32)
        return View(image / gain, gain, reach, is_whole, float(levels.snr**-2 / voxels_blurred))

    def shared(self, view: View, other: View) -> Array:
        return np.asarray(self.head & view.is_whole & other.is_whole)

    def brain_within(self, region: Array) -> Array:
        """The part that lies well under the scalp, or all of it if none does."""
        return region & self._brain if (region & self._brain).any() else region

    def local_mean(self, values: Array, where: Array, blurs: float = 3) -> Array:
        """Over the places `where`, in a Gaussian window `blurs` times as wide as the blur."""
        total, count = (
            blurred(Volume(each, self.grid.ijk_to_ras), blurs * self.blur_mm, self.grid).voxels
            for each in (values * where, where)
        )
        return np.asarray(total / np.maximum(count, 0.05))

    def on_scan(self, values: Array, scan: Grid) -> Array:
        places = positions_ras(scan.respaced(np.maximum(scan.spacing_mm, self.blur_mm * 1.5)))
        return average_resize(sampled(Volume(values, self.grid.ijk_to_ras), places), scan.shape)


def masked_voxels(scan: Volume) -> Array:
    """Patches of exact zeros, which are padding or a mask: no scanner measures those."""
    is_zero = scan.voxels == 0
    across = int(np.argmax(scan.spacing_mm))
    # A padding of one slice counts too, though it is too thin to survive the opening.
    is_blank = is_zero.all(axis=tuple({0, 1, 2} - {across}), keepdims=True)
    return np.asarray(dilate(erode(is_zero, 1), 1) | is_blank)
