"""Training examples: what a network is given, and what it should return."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...inference.preparation import prepare
from ...models.inputs import NetworkInput
from ...resampling import apply_matrices, sinc_matrix
from ...simulation.acquisition import Acquisition, taper_gains
from ...simulation.lesions import Lesion
from ...simulation.presets import Preset
from ...volume import Array, AxisOrder
from .anatomy import Anatomy, random_anatomy
from .cohort import Subject
from .label_maps import LabelMap
from .scanners import draw_protocol
from .sessions import scan_session

# This share of patches comes from other scanners, simulated, when training on a site's real scans.
SIMULATED_SHARE = 0.25
PATCHES_PER_BLOCK = 6

_AIR_WEIGHT = 0.2
# A lesion counts by half when its summed squared contrast is this many times the noise variance.
_HALF_VISIBLE = 450
# But never when it is weaker than this many grains of noise, or the network would keep those too.
_LEAST_GRAINS = 15


@dataclass(frozen=True, eq=False)
class Truth:
    """`weight` is each voxel's share of the loss.

    The sum of one of `lesion_probes` times an error is the share of that lesion's contrast that the
    error amounts to. `lesion_visibility` runs from 0, for one that the noise drowns, to 1.
    """

    target: Array
    weight: Array
    lesion_probes: Array
    lesion_visibility: Array

    @classmethod
    def of(cls, target: Array, head: Array) -> Truth:
        weight = np.where(head, np.float32(1), np.float32(_AIR_WEIGHT))
        return cls(target, weight, np.zeros((0, *target.shape), np.float32), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Pair:
    given: NetworkInput
    truth: Truth


def simulated_pairs(
    source: Subject | LabelMap, size: int, scanner: str | Preset, rng: np.random.Generator
) -> list[Pair]:
    """Patches of one block, which is large enough to go through inference's own preparation.

    The network thus meets the hints as they are really measured, mistakes included.
    """
    # An uneven field of view varies the spacing, and where the slices fall in a patch.
    anatomy = random_anatomy(source, tuple((7 * size // 4 + rng.integers(-4, 5, 3)).tolist()), rng)
    protocol = draw_protocol(scanner, rng)
    measurements, kept = scan_session(anatomy, protocol, rng)
    # A block's mean wanders further from tissue's than a whole head's does.
    mean = float(anatomy.voxels[::3, ::3, ::3][anatomy.head[::3, ::3, ::3]].mean())
    is_told = protocol.scan_count == 1 and rng.random() < 0.2
    prepared = prepare(
        measurements,
        resolution_mm=protocol.acquisition.spacing_mm if is_told else None,
        brightness=mean**0.85,
    )
    order = AxisOrder.between(anatomy.grid, prepared.grid.ijk_to_ras)
    target = _target(anatomy, protocol.acquisition) * (1 if kept is None else kept)
    numbers, changes, visibility = _lesion_maps(target, anatomy.lesions, protocol.acquisition)
    target, head, numbers, changes = map(order.of_voxels, (target, anatomy.head, numbers, changes))
    pairs = []
    for box in _boxes(head, size, rng):
        gain = np.float32(rng.lognormal(0, 0.13))
        brightness = np.float32(prepared.levels.brightness / gain)
        here = np.flatnonzero(np.bincount(numbers[box].ravel())[1:]) + 1
        cores = (numbers[box] == here[:, None, None, None]) * (changes[box] / brightness)
        totals = abs(cores).sum(axis=(1, 2, 3), keepdims=True)
        truth = replace(
            Truth.of(target[box] / brightness, head[box]),
            lesion_probes=np.sign(cores) / (totals + 0.5),
            lesion_visibility=visibility[here] * totals.ravel() / (totals.ravel() + 2),
        )
        pairs.append(Pair(_as_measured(prepared.given.cropped(box), gain, rng), truth))
    return pairs


def _target(anatomy: Anatomy, acquisition: Acquisition) -> Array:
    """A zero-filled scan keeps its taper in plane. Undoing that would bring its noise back."""
    if not acquisition.stored_spacing_mm:
        return anatomy.voxels
    matrices: list[Array | None] = [None] * 3
    for axis, size in enumerate(anatomy.voxels.shape[:2]):
        if taper := acquisition.taper[axis]:
            frequencies = np.minimum(np.arange(size) / size * acquisition.spacing_mm[axis], 1)
            matrices[axis] = sinc_matrix(size, size, taper_gains(frequencies, taper))
    return np.asarray(np.maximum(apply_matrices(anatomy.voxels, matrices), 0))


def _boxes(head: Array, size: int, rng: np.random.Generator) -> list[tuple[slice, ...]]:
    """Around voxels of the head, so that the scalp gets its share, and starting on even ones."""
    centres = 4 * rng.choice(np.argwhere(head[::4, ::4, ::4]), PATCHES_PER_BLOCK)
    starts = np.clip(centres - size // 2, 0, np.subtract(head.shape, size)) // 2 * 2
    return [tuple(slice(start, start + size) for start in corner) for corner in starts]


def _as_measured(given: NetworkInput, gain: np.float32, rng: np.random.Generator) -> NetworkInput:
    """Real scans will mislead the hints in ways that no simulated one does."""
    spread = 0.5 if rng.random() < 0.15 else 0.03
    factors = gain * rng.lognormal(0, spread) * rng.lognormal(0, spread, 1 + len(given.texture))
    return replace(
        given,
        image=given.image * gain,
        # The rest of a head may be covered otherwise than this block.
        other_scans=given.other_scans * (rng.uniform(0.2, 1.5) if rng.random() < 0.3 else 1),
        noise=given.noise * factors[0],
        texture=given.texture * factors[1:],
    )


def _lesion_maps(
    voxels: Array, lesions: tuple[Lesion, ...], acquisition: Acquisition
) -> tuple[Array, Array, Array]:
    """Each lesion's number, from 1, and the change it made, in its core; and its visibility."""
    numbers, changes = np.zeros(voxels.shape, np.uint16), np.zeros_like(voxels)
    energies = np.zeros(len(lesions) + 1)
    for number, lesion in enumerate(lesions, 1):
        relative, core = lesion.contrast * lesion.fraction, lesion.fraction >= 0.5
        change = (voxels[lesion.box] * relative / (1 + relative))[core]
        numbers[lesion.box][core], changes[lesion.box][core] = number, change
        energies[number] = np.square(change).sum()
    # In thick slices blur outweighs noise, so keeping faint spots costs little.
    oblongness = max(acquisition.spacing_mm) / min(acquisition.spacing_mm)
    noise_grain_mm3 = np.prod(acquisition.spacing_mm) / acquisition.taper_power
    half_visible = max(_HALF_VISIBLE / oblongness, _LEAST_GRAINS * noise_grain_mm3)
    half_visible /= acquisition.snr**2
    return numbers, changes, energies**2 / (energies**2 + half_visible**2 + 1e-6)
