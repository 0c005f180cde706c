"""The lesion test: how much of a small lesion's contrast survives denoising."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..head import erode
from ..simulation.acquisition import Acquisition
from ..simulation.lesions import rod, sphere
from ..volume import Array, Grid

DIAMETERS_MM = (4, 6, 10)
_SPHERE_COUNT = 12


@dataclass(frozen=True)
class LesionKind:
    """A sphere, or with a length a rod in a direction of its own."""

    diameter_mm: float
    contrast: float = 0.3
    length_mm: float | None = None

    def sown_in(self, reference: Array, centres: Sequence[Array]) -> Array:
        """Alternately brighter and darker."""
        diseased, rng = reference.copy(), np.random.default_rng(0)
        for index, centre in enumerate(centres):
            place, contrast = (
                (reference.shape, centre, self.diameter_mm),
                self.contrast * (-1) ** index,
            )
            if self.length_mm:
                axis = rng.standard_normal(3)
                rod(*place, axis * self.length_mm / np.linalg.norm(axis), contrast).paint(diseased)
            else:
                sphere(*place, contrast).paint(diseased)
        return diseased


def contrast_kept(
    restore: Callable[[Array], Array], reference: Array, head: Array, acquisition: Acquisition
) -> dict[int, float]:
    """For spheres of each diameter, which is the test that a model records of itself.

    The result is empty if there is no room for a sphere.
    """
    centres = white_matter_sites(reference, head, _SPHERE_COUNT)
    if not centres:
        return {}
    kinds = [LesionKind(diameter) for diameter in DIAMETERS_MM]
    kept = shares_kept(restore, reference, head, acquisition, kinds, centres)
    return dict(zip(DIAMETERS_MM, kept, strict=True))


def shares_kept(
    restore: Callable[[Array], Array],
    reference: Array,
    head: Array,
    acquisition: Acquisition,
    kinds: Sequence[LesionKind],
    centres: Sequence[Array],
) -> list[float]:
    """For each kind, the change in the output over the true change, summed over the lesions.

    `reference`, which is at 1 mm, is scanned with and without them under the same noise, and
    `restore` takes each scan back to its grid.
    """
    grid = Grid(reference.shape, np.eye(4))
    head_mean = float(reference[head].mean())

    def scanned_and_restored(anatomy: Array) -> Array:
        rng = np.random.default_rng(0)
        return restore(acquisition.scan(anatomy, grid, head=head, head_mean=head_mean, rng=rng))

    healthy, kept = scanned_and_restored(reference), []
    for kind in kinds:
        diseased = kind.sown_in(reference, centres)
        change = diseased - reference
        seen = (scanned_and_restored(diseased) - healthy) * np.sign(change)
        kept.append(float(seen.sum() / abs(change).sum()))
    return kept


def white_matter_sites(reference: Array, head: Array, count: int) -> Sequence[Array]:
    """The most uniform places deep in the head that are neither fluid nor bone, 18 mm apart."""
    deep = erode(np.pad(head, 1), 10)[1:-1, 1:-1, 1:-1]
    if not deep.any():
        return []
    mean = ndimage.uniform_filter(reference, 9)
    variance = ndimage.uniform_filter(reference**2, 9) - mean**2
    typical = np.median(reference[deep])
    candidates = np.argwhere(deep & (mean > 0.7 * typical) & (mean < 1.7 * typical))
    where = tuple(candidates.T)
    candidates = candidates[np.argsort(variance[where] / mean[where] ** 2)]
    sites: list[Array] = []
    while len(candidates) and len(sites) < count:
        sites.append(candidates[0])
        candidates = candidates[np.square(candidates - candidates[0]).sum(axis=1) >= 18**2]
    return sites
