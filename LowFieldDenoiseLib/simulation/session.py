"""Making a scanning session: one head in several planes, moving between the scans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import LowFieldError
from ..registration import centre_of_mass_ras, rigid_movement
from ..resampling import coverage, resample
from ..threads import in_threads
from ..volume import Array, Grid, Volume
from . import choose_preset, ground_truth, simulate
from .presets import Preset

# By the RAS axis that the slices cross.
_PLANES = ("sagittal", "coronal", "axial")
# How far a head moves between scans, on each axis, and how much the gain changes.
TURN_DEGREES = 5.0
SHIFT_MM = 5.0
GAINS = (0.7, 1.4)


@dataclass(frozen=True, eq=False)
class SimulatedSession:
    """The scans, and what no header tells of them.

    A movement takes a place in the first scan's RAS to where that anatomy lay for a later scan.
    """

    scans: tuple[Volume, ...]
    planes: tuple[str, ...]
    movements: tuple[Array, ...]
    gains: tuple[float, ...]

    def aligned_average(self, grid: Grid) -> Volume:
        """The mean of the sinc-interpolated scans, given their true movements and gains."""
        total, count = np.zeros((2, *grid.shape), np.float32)
        for scan, movement, gain in zip(self.scans, self.movements, self.gains, strict=True):
            fine = resample(scan, scan.grid.respaced(np.minimum(scan.spacing_mm, 1)))
            placed = Volume(fine.voxels / gain, np.linalg.solve(movement, fine.ijk_to_ras))
            total += resample(placed, grid).voxels
            count += coverage(placed.grid, grid)
        return Volume(total / np.maximum(count, 1), grid.ijk_to_ras, self.scans[0].metadata)


def simulate_session(
    volume: Volume,
    *,
    preset: str | Preset = "thick",
    planes: int = 3,
    snr: float | None = None,
    spacing_mm: float | Sequence[float] | None = None,
    seed: int = 0,
    turn_degrees: float = TURN_DEGREES,
    shift_mm: float = SHIFT_MM,
) -> SimulatedSession:
    """The scan that `simulate` makes, then the same protocol in the next planes, in rotation.

    Before each later scan the head turns and shifts by up to `turn_degrees` and `shift_mm` on each
    axis, and the gain changes. The truth is the first scan's `ground_truth`.
    """
    chosen = choose_preset(preset, snr=snr, spacing_mm=spacing_mm)
    names = planes_of(chosen, planes)
    first = simulate(volume, preset=chosen, seed=seed)
    # The contrast is changed once, so that every scan shows the same tissue.
    unshaded = replace(chosen.acquisition, coil_unevenness=0)
    anatomy = ground_truth(volume, preset=replace(chosen, acquisition=unshaded))
    centre = centre_of_mass_ras(anatomy)

    def later_scan(number: int) -> tuple[Volume, Array, float]:
        rng = np.random.default_rng([seed, number])
        turn, shift = rng.uniform(-1, 1, (2, 3))
        movement = rigid_movement(np.radians(turn_degrees) * turn, shift_mm * shift, centre)
        gain = float(np.exp(rng.uniform(*np.log(GAINS))))
        axes, swapped = np.arange(3), [_PLANES.index(names[n]) for n in (0, number)]
        axes[swapped] = swapped[::-1]
        scan = simulate(
            moved(anatomy.with_voxels(gain * anatomy.voxels), movement),
            preset=replace(chosen, acquisition=chosen.acquisition.transposed(axes), contrast=None),
            seed=int(rng.integers(2**31)),
        )
        return scan, movement, gain

    made = [(first, np.eye(4), 1.0), *in_threads(later_scan, range(1, planes))]
    scans, movements, gains = zip(*made, strict=True)
    return SimulatedSession(scans, names, movements, gains)


def planes_of(preset: Preset, count: int) -> tuple[str, ...]:
    """The planes of a session's scans, from the preset's own. With no slices, that is axial."""
    if count < 1:
        raise LowFieldError(f"A session has one scan or more, not {count}.")
    first_axis = 2 - int(np.argmax(preset.spacing_mm[::-1]))
    return tuple(_PLANES[(first_axis - number) % 3] for number in range(count))


def moved(volume: Volume, movement: Array) -> Volume:
    """The anatomy after a movement in RAS, on the same grid.

    Cubic splines share nothing with the operator that fusion inverts, so they cannot flatter it.
    """
    from scipy import ndimage

    new_to_old = np.linalg.solve(movement @ volume.ijk_to_ras, volume.ijk_to_ras)
    voxels = ndimage.affine_transform(volume.voxels, new_to_old, order=3, mode="nearest")
    return volume.with_voxels(np.maximum(voxels, 0))
