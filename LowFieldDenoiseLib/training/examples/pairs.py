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

# A block has this much room around a patch, or less if patches are small.
_BLOCK_MARGIN = 36
# Truths must stack, so each has room for one lesion in this many voxels, probed at a few places.
_VOXELS_PER_PROBE = 20**3
_PLACES_PER_PROBE = 64
# A lesion counts by half when its summed squared contrast is this many times the noise variance.
_HALF_VISIBLE = 750
# But never when it is weaker than this many grains of noise, or the network would keep those too.
_LEAST_GRAINS = 15


@dataclass(frozen=True, eq=False)
class Truth:
    """Each lesion has a row of `lesion_voxels`. The errors there, times its `lesion_probes`, sum to
    the share of its contrast that they amount to.

    `lesion_visibility` runs from 0, for one that the noise drowns or an unused row, to 1.
    """

    target: Array
    head: Array
    lesion_voxels: Array
    lesion_probes: Array
    lesion_visibility: Array

    @classmethod
    def of(cls, target: Array, head: Array) -> Truth:
        """With no lesions."""
        rows = (4 + target.size // _VOXELS_PER_PROBE, _PLACES_PER_PROBE)
        return cls(target, head, np.zeros((*rows, 3), np.int16), np.zeros(rows), np.zeros(rows[0]))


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
    shape = size + min(3 * size // 4, _BLOCK_MARGIN) + rng.integers(-4, 5, 3)
    anatomy = random_anatomy(source, tuple(shape.tolist()), rng)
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
        truth = Truth.of(target[box] / brightness, head[box])
        _probe_lesions(truth, numbers[box], changes[box] / brightness, visibility, rng)
        pairs.append(Pair(_as_measured(prepared.given.cropped(box), gain, rng), truth))
    return pairs


def _probe_lesions(
    truth: Truth, numbers: Array, changes: Array, visibility: Array, rng: np.random.Generator
) -> None:
    cores = np.column_stack(np.unravel_index(np.flatnonzero(numbers > 0), numbers.shape))
    owners = numbers[*cores.T]
    for row, number in enumerate(np.unique(owners)[: len(truth.lesion_visibility)]):
        core = cores[owners == number]
        probed = rng.permutation(core)[:_PLACES_PER_PROBE]
        change = changes[*probed.T]
        total = abs(change).mean() * len(core)
        truth.lesion_voxels[row, : len(probed)] = probed
        truth.lesion_probes[row, : len(probed)] = (
            np.sign(change) * len(core) / len(probed) / (total + 0.5)
        )
        truth.lesion_visibility[row] = visibility[number] * total / (total + 2)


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
