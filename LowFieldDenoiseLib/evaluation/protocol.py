"""What a study did, in the words of its report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..models.description import Model
from ..simulation.acquisition import Acquisition
from ..simulation.contrast import Contrast
from ..simulation.operator import slice_axis
from ..simulation.presets import Preset
from ..simulation.session import GAINS, SHIFT_MM, TURN_DEGREES
from .study import AVERAGE, INTERPOLATION

_SAMPLING = {
    "linear": "linear interpolation",
    "kspace": "k-space truncation",
    "box": "averaging over a box",
    "gaussian": "averaging under a Gaussian",
}


@dataclass(frozen=True)
class Protocol:
    title: str
    summary: str
    facts: Mapping[str, str]


def comparison_protocol(methods: Sequence[str], *, align: bool, has_mask: bool) -> Protocol:
    alignment = (
        f"Rigid, found for {methods[0]} and given to every method. Each image then got the "
        "reference's mean and standard deviation in the scored region."
    )
    return Protocol(
        "Images against their references",
        "Each image was resampled onto its reference, in patient space. For each scan, all "
        "methods were scored in one region: the part that every one of them covers.",
        {
            "Methods": ", ".join(methods),
            "Region": "The given mask" if has_mask else "The reference's head mask",
            "Alignment": alignment if align else "None, and brightness was not matched",
        },
    )


def simulation_protocol(
    models: Mapping[str, Model], preset: Preset, *, planes: int, seed: int
) -> Protocol:
    facts = {"Preset": preset.description, **_acquisition(preset.acquisition)}
    facts["Contrast"] = _contrast(preset.contrast) if preset.contrast else "The original's"
    facts["Seed"] = f"{seed}, combined with each scan's name so that its noise is its own"
    facts["Reference"] = (
        "The original at 1 mm, cut to the head plus 8 mm, in the simulated scan's contrast and "
        "shading but with no added noise. It is scored in the original's head mask, and "
        "brightness is not matched."
    )
    facts[INTERPOLATION] = "The simulated scan, sinc-interpolated to 1 mm"
    if planes > 1:
        facts[AVERAGE] = "The mean of the interpolated scans, given their true movements and gains"
        facts["Session"] = (
            f"{planes} scans, each in another plane. After the first, the head turns by up to "
            f"{TURN_DEGREES:g} degrees and shifts by up to {SHIFT_MM:g} mm on each axis, and the "
            f"gain changes by {GAINS[0]} to {GAINS[1]}. The models are told none of this. A method "
            f"with no “{planes} planes” in its name restores the first scan alone."
        )
    return Protocol(
        "Models on simulated low-field scans",
        "A low-field scan was simulated from each high-field one, restored by each method, and "
        "scored against the noise-free image that it was made from.",
        facts | {name: _model(model, preset) for name, model in models.items()},
    )


def _acquisition(acquisition: Acquisition) -> dict[str, str]:
    sampling = _SAMPLING[acquisition.sampling]
    has_slices = slice_axis(acquisition.spacing_mm) is not None
    if has_slices and acquisition.slice_profile != acquisition.sampling:
        sampling += f" in plane and {_SAMPLING[acquisition.slice_profile]} across slices"
    processing = {
        f"k-space tapered by {_by_axis(acquisition.taper)}": any(acquisition.taper),
        f"zero-filled to {_by_axis(acquisition.stored_spacing_mm or ())} mm": (
            acquisition.stored_spacing_mm
        ),
        f"denoised ({acquisition.denoiser}, strength {acquisition.denoiser_strength:g})": (
            acquisition.denoiser
        ),
        "air set to zero": acquisition.masks_air,
    }
    return {
        "Voxel": f"{_by_axis(acquisition.spacing_mm)} mm (left-right, back-front, foot-head), "
        f"by {sampling}",
        "Noise": f"Rician, at an SNR of {acquisition.snr:g}: the head's mean over the standard "
        "deviation of each of the noise's two channels",
        "Unevenness": f"{acquisition.coil_unevenness:.0%} in the coil's gain and "
        f"{acquisition.noise_unevenness:.0%} in the noise's level",
        "Processing": ", ".join(step for step, is_done in processing.items() if is_done) or "None",
    }


def _contrast(contrast: Contrast) -> str:
    csf, grey, white = contrast.signals
    return (
        f"Synthesised from the T1 scan, with CSF {csf / white:.2f} and grey matter "
        f"{grey / white:.2f} times as bright as white matter, and what lies outside the brain "
        f"scaled by {contrast.scalp_gain:g}"
    )


def _model(model: Model, preset: Preset) -> str:
    text = f"A model whose weights have the SHA-256 {model.sha256}."
    if test := model.description.nearest_lesion_test(preset.spacing_mm, preset.snr):
        kept = ", ".join(f"{share:.0%} at {size} mm" for size, share in test.contrast_kept.items())
        text += (
            f" Lesion contrast kept when it was trained, on {_by_axis(test.voxel_mm)} mm voxels "
            f"at an SNR of {test.snr:g}: {kept}."
        )
    return text


def _by_axis(values: Sequence[float]) -> str:
    return " x ".join(f"{value:g}" for value in values)
