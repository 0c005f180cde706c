"""Named scanners and protocols. Spacings run left-right, back-front, foot-head."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..volume import Triple
from .acquisition import Acquisition
from .contrast import TISSUES_50_MT, Contrast, PulseSequence


@dataclass(frozen=True)
class Preset:
    """With a `contrast`, a T1 scan's is changed to that."""

    description: str
    acquisition: Acquisition
    contrast: Contrast | None = None

    @property
    def spacing_mm(self) -> Triple:
        return self.acquisition.spacing_mm

    @property
    def snr(self) -> float:
        return self.acquisition.snr


def _swoop(name: str, spacing_mm: Triple, contrast: Contrast) -> Preset:
    # The Swoop encodes all three axes in k-space. The rest was matched to two real scans.
    acquisition = Acquisition(
        spacing_mm=spacing_mm,
        snr=12,
        slice_profile="kspace",
        taper=(0.5, 0.5, 0.6),
        coil_unevenness=0.15,
        noise_unevenness=0.1,
        denoiser="wiener",
        denoiser_strength=0.8,
    )
    return Preset(
        f"Hyperfine Swoop, 64 mT, {name}, denoised, from a T1 scan", acquisition, contrast
    )


def _at_55_mt(name: str, spacing_mm: Triple, snr: float, sequence: PulseSequence) -> Preset:
    # Resolution and noise are as measured on the scans of Liu et al., Nat Commun 12:7238 (2021).
    acquisition = Acquisition(
        spacing_mm=spacing_mm, snr=snr, slice_profile="kspace", stored_spacing_mm=(1, 1, 5)
    )
    description = f"55 mT, {name}, zero-filled to 1 x 1 x 5 mm, from a T1 scan"
    return Preset(description, acquisition, replace(sequence, tissues=TISSUES_50_MT).contrast())


# Read off real scans, since the sequence's equation would make CSF brighter than grey matter in T1.
_SWOOP_T1 = Contrast((0.25, 0.65, 1), scalp_gain=3)
_SWOOP_T2 = Contrast((3.8, 1.3, 1), scalp_gain=0.9)
_THICK = Acquisition(spacing_mm=(1.6, 1.6, 5), snr=15)

PRESETS = {
    "paper": Preset(
        "The paper's protocol: 1.5 mm by linear interpolation, SNR 10",
        Acquisition(spacing_mm=(1.5, 1.5, 1.5), snr=10, sampling="linear"),
    ),
    "noisy": Preset(
        "1.5 mm by k-space truncation, SNR 5", Acquisition(spacing_mm=(1.5, 1.5, 1.5), snr=5)
    ),
    "thick": Preset("1.6 mm in 5 mm axial slices, SNR 15", _THICK),
    "thick-coronal": Preset(
        "1.6 mm in 5 mm coronal slices, SNR 15", replace(_THICK, spacing_mm=(1.6, 5, 1.6))
    ),
    "thick-sagittal": Preset(
        "1.6 mm in 5 mm sagittal slices, SNR 15", replace(_THICK, spacing_mm=(5, 1.6, 1.6))
    ),
    "swoop-t1": _swoop("T1", (1.6, 1.6, 5), _SWOOP_T1),
    "swoop-t2": _swoop("T2", (1.5, 1.5, 5), _SWOOP_T2),
    "swoop-flair": _swoop(
        "FLAIR", (1.6, 1.6, 5), PulseSequence(tr_ms=4000, te_ms=194, ti_ms=1400).contrast()
    ),
    "swoop-t1-isotropic": _swoop("isotropic T1", (2.3, 2.3, 2.3), _SWOOP_T1),
    "swoop-t2-isotropic": _swoop("isotropic T2", (2.3, 2.3, 2.3), _SWOOP_T2),
    "55mt-t1": _at_55_mt(
        "T1", (1.3, 2, 10), 20, PulseSequence(tr_ms=52, te_ms=13, flip_degrees=40)
    ),
    "55mt-t2": _at_55_mt("T2", (2, 1.9, 10), 14, PulseSequence(tr_ms=1500, te_ms=202)),
    "55mt-flair": _at_55_mt("FLAIR-like", (2.2, 1.9, 10), 13, PulseSequence(tr_ms=500, te_ms=129)),
}
