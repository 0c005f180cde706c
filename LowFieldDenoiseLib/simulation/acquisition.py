"""A scanner's protocol: the operator, then noise, then what the scanner does to the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import LowFieldError
from ..head import dilate
from ..resampling import Voxels, apply_matrices, average_resize, sinc_matrix
from ..volume import Array, Grid, Triple
from .filters import FILTERS
from .noise import complex_noise, uneven_gain
from .operator import Operator, Profile, axis_profiles, slice_axis


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """How a scan is sampled, how noisy it is, and how it is processed.

        scan = denoise(| zero_fill(taper(sample(coil x anatomy) + complex noise)) |)

    `snr` is the head's mean over the standard deviation of each noise channel before denoising.
    `taper` filters k-space on each axis (0: none, 0.92: Hamming, 1: Hann). The two kinds of
    unevenness are the spread of the logarithm of the coil's gain and of the noise's level.
    `denoiser` names one of the FILTERS.
    """

    spacing_mm: Triple
    snr: float
    sampling: Profile = "kspace"
    slice_profile: Profile = "box"
    stored_spacing_mm: Triple | None = None
    taper: Triple = (0.0, 0.0, 0.0)
    coil_unevenness: float = 0.0
    noise_unevenness: float = 0.0
    denoiser: str | None = None
    denoiser_strength: float = 1.0
    masks_air: bool = False

    def __post_init__(self) -> None:
        if len(self.spacing_mm) != 3 or not all(0 < size < np.inf for size in self.spacing_mm):
            raise LowFieldError(f"Spacing must be three positive sizes, not {self.spacing_mm}.")
        if not self.snr > 0:
            raise LowFieldError(f"SNR must be positive, not {self.snr}.")
        if self.denoiser not in (None, *FILTERS):
            raise LowFieldError(f"The denoiser must be one of {', '.join(FILTERS)}.")

    @property
    def taper_power(self) -> float:
        """The share of the noise's variance that the taper lets through."""
        return float(np.prod([1 - t + 3 * t**2 / 8 for t in self.taper]))

    def transposed(self, axes: Sequence[int] | Array) -> Acquisition:
        def reordered(values: Triple) -> Triple:
            return values[axes[0]], values[axes[1]], values[axes[2]]

        return replace(
            self,
            spacing_mm=reordered(self.spacing_mm),
            stored_spacing_mm=reordered(self.stored_spacing_mm or self.spacing_mm),
            taper=reordered(self.taper),
        )

    def slices_last(self) -> Acquisition:
        return self.transposed(np.argsort(self.spacing_mm, kind="stable"))

    def acquired_grid(self, view: Grid) -> Grid:
        return view.respaced(self.spacing_mm)

    def stored_grid(self, view: Grid) -> Grid:
        stored_mm = self.stored_spacing_mm or self.spacing_mm
        return view.respaced(np.minimum(stored_mm, self.spacing_mm))

    def operator(self, anatomy: Grid, view: Grid | None = None) -> Operator:
        """Onto the acquired grid. `view` is the field of view, if that is not the anatomy's."""
        profiles = axis_profiles(self.spacing_mm, self.sampling, self.slice_profile)
        return Operator(anatomy, self.acquired_grid(view or anatomy), profiles)

    def reconstructed(self, samples: Voxels, view: Grid) -> Voxels:
        """Tapered and zero-filled, from the acquired grid to the stored one."""
        acquired, stored = self.acquired_grid(view).shape, self.stored_grid(view).shape
        matrices = [
            sinc_matrix(old, new, taper_gains(np.arange(old) / old, taper))
            if taper or old != new
            else None
            for old, new, taper in zip(acquired, stored, self.taper, strict=True)
        ]
        return apply_matrices(samples, matrices)

    def noise(self, view: Grid, head_mean: float, rng: np.random.Generator) -> Array:
        """Both channels, on the stored grid."""
        level = float(head_mean / self.snr / np.sqrt(self.taper_power))
        channels = complex_noise(self.acquired_grid(view), level, self.noise_unevenness, rng)
        return np.stack([self.reconstructed(channel, view) for channel in channels])

    def shaded(self, anatomy: Array, grid: Grid, rng: np.random.Generator) -> Array:
        if not self.coil_unevenness:
            return anatomy
        return np.asarray(anatomy * uneven_gain(grid, self.coil_unevenness, rng))

    def scan(
        self,
        anatomy: Array,
        grid: Grid,
        *,
        head: Array,
        head_mean: float,
        rng: np.random.Generator,
        view: Grid | None = None,
    ) -> Array:
        """The magnitude image, on the `stored_grid` of the view. `head` is a mask on `grid`."""
        view = view or grid
        samples = self.operator(grid, view).forward(self.shaded(anatomy, grid, rng))
        real, imaginary = self.noise(view, head_mean, rng)
        magnitude = np.hypot(self.reconstructed(samples, view) + real, imaginary)
        if self.denoiser and self.snr < np.inf:
            axes = [axis for axis in range(3) if axis != slice_axis(self.spacing_mm)]
            noise = float(head_mean / self.snr)
            magnitude = FILTERS[self.denoiser](magnitude, axes, noise, self.denoiser_strength)
        if self.masks_air:
            magnitude *= dilate(average_resize(head.astype(np.float32), magnitude.shape) > 0.1, 1)
        return np.asarray(magnitude, np.float32)


def taper_gains(frequencies: Array, taper: float) -> Array:
    """Frequencies are fractions of the highest that was acquired."""
    return np.asarray(1 - taper * np.sin(np.pi / 2 * frequencies) ** 2)
