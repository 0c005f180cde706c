"""How well two views of a head agree: where they differ, and what that says of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...head import erode
from ...volume import Array
from .views import DARK, Lattice, View

# Good scans differ by their noise, by this share of the head's brightness, and by what this much
# distortion does to their edges. Anything more is an artefact in one of them.
_TOLERATED_BRIGHTNESS = 0.03
_TOLERATED_DISTORTION_MM = 1.2
# A scan whose mean trust over the brain is above the first agrees, and below the second differs.
_FULL_TRUST, _POOR_TRUST = 0.97, 0.75
# Blurred this much further, one head keeps this trust, and not even its mirror image passes 0.85.
_FURTHER_BLURS, _COARSE_TRUST = 2, 0.92
# One brain's detail correlates above 0.9 even at an SNR of 4, and two people's near 0.75.
_SAME_BRAIN = 0.87
# Ghosts lower that correlation, but not to where another contrast or head size puts it.
_GHOSTED_BRAIN = 0.65
# A ghost of this strength, as a share of the head's brightness, halves a scan's weight.
_GHOST_HALVING_WEIGHT = 0.04
_LEAST_AIR_POINTS = 100


@dataclass(frozen=True, eq=False)
class Agreement:
    """A view against a reference.

    `trust` is 1 on the lattice wherever they agree, and `brain_trust` is its mean over the brain.
    `correlation` is that of the brain's detail. `ghost` is the strength of the view's ghosts or,
    if negative, of the reference's.
    """

    trust: Array
    brain_trust: float
    correlation: float
    ghost: float

    @classmethod
    def between(cls, view: View, reference: View, lattice: Lattice) -> Agreement:
        shared = lattice.shared(view, reference)
        brain, images = lattice.brain_within(shared), (view.image, reference.image)
        noise_variance = view.noise_variance + reference.noise_variance
        trust = _trust(*images, noise_variance, shared, lattice)
        agrees = trust[brain].mean() > _FULL_TRUST
        ghost = 0.0 if agrees else _ghost(view, reference, brain, lattice)
        if not (agrees or ghost):
            # Zero-filled or filtered slices are thicker than their headers say. Such scans agree
            # once they are blurred further.
            both = view.is_whole & reference.is_whole
            one, other = (lattice.local_mean(image, both, _FURTHER_BLURS) for image in images)
            quieter = noise_variance / (1 + _FURTHER_BLURS**2) ** 1.5
            coarse = _trust(one, other, quieter, shared, lattice)
            trust = coarse if coarse[brain].mean() > _COARSE_TRUST else trust
        correlation = _correlation(view, reference, brain, lattice)
        return cls(trust, float(trust[brain].mean()), correlation, ghost)

    @property
    def differs(self) -> bool:
        return self.brain_trust < _POOR_TRUST

    @property
    def is_unrelated(self) -> bool:
        return self.differs and self.correlation < (_GHOSTED_BRAIN if self.ghost else _SAME_BRAIN)

    @property
    def fault(self) -> str | None:
        if self.ghost > 0:
            return "It has ghosts, as from movement during the scan."
        return "It is distorted, or has artefacts over the brain." if self.differs else None

    @property
    def weight(self) -> Array:
        """A ghost lies over most of a head, even where it is too faint to be seen there."""
        return self.trust / (1 + (max(self.ghost, 0) / _GHOST_HALVING_WEIGHT) ** 2)


def _trust(
    one: Array, other: Array, noise_variance: float, shared: Array, lattice: Lattice
) -> Array:
    slopes = np.gradient((one + other) / 2, *lattice.grid.spacing_mm)
    tolerated = (
        2 * noise_variance
        + _TOLERATED_BRIGHTNESS**2
        + _TOLERATED_DISTORTION_MM**2 / 3 * lattice.local_mean(np.square(slopes).sum(0), shared)
    )
    misfit = lattice.local_mean((one - other) ** 2, shared)
    return np.asarray(np.maximum(misfit / tolerated, 1) ** -2)


def _correlation(view: View, reference: View, brain: Array, lattice: Lattice) -> float:
    one, other = (each.image - lattice.local_mean(each.image, brain) for each in (view, reference))
    product, *squares = (
        lattice.local_mean(values, brain)[brain] for values in (one * other, one**2, other**2)
    )
    return float(np.median(product / np.sqrt(np.maximum(squares[0] * squares[1], 1e-20))))


def _ghost(view: View, reference: View, brain: Array, lattice: Lattice) -> float:
    """How much brighter and more uneven the view's air is than the reference's."""
    is_dark = np.minimum(view.image, reference.image) < DARK
    air = erode(is_dark, 2) & (view.reach > 0) & (reference.reach > 0)
    if air.sum() < _LEAST_AIR_POINTS:
        return 0.0
    # Shading changes the signal alone, so dividing it out has made the air's noise uneven.
    levels = [v.image[air] * v.gain[air] / v.gain[lattice.head].mean() for v in (view, reference)]
    lows, highs = np.percentile(levels, [25, 90], axis=1)
    variances = ((highs - lows) / 2) ** 2 - [view.noise_variance, reference.noise_variance]
    excess = variances[0] - variances[1]
    # Noise only brightens the air, and denoising only uncovers what is in it. A ghost does both.
    ghost = float(np.median([0, np.sign(excess) * np.sqrt(abs(excess)), highs[0] - highs[1]]))
    # What lies in the air is a ghost only if it can account for what lies over the brain.
    return ghost if 3 * abs(ghost) > (view.image - reference.image)[brain].std() else 0.0
