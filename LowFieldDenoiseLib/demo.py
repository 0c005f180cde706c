"""The embedded sample brain, and a whole run on it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .evaluation.comparison import Comparison, compare
from .inference.denoiser import Denoiser
from .io import atomic, check_place, read, write
from .simulation import simulate
from .simulation.session import simulate_session
from .volume import Volume

FIGURE_FILE = "comparison.png"
SESSION_FIGURE_FILE = "session/comparison.png"
_VOLUME_FILES = (
    *(f"{name}.nii.gz" for name in ("reference", "low-field", "denoised", "difference")),
    *(f"session/{name}.nii.gz" for name in ("axial", "coronal", "sagittal", "fused")),
)


@dataclass(frozen=True)
class DemoScores:
    """One scan before and after denoising, then a session's first scan and its fused result."""

    low_field: Comparison
    denoised: Comparison
    axial: Comparison
    fused: Comparison


def sample() -> Volume:
    """Colin27, a 1 mm T1 head. Its copyright notice lies beside the file."""
    return read(Path(__file__).parent / "sample_data" / "colin27.nii.gz")


def run_demo(folder: Path, *, overwrite: bool = False) -> DemoScores:
    """Simulates one scan and a session of three, restores them, and writes everything."""
    from .evaluation.figures import plane_figure, save_figure

    for name in (*_VOLUME_FILES, FIGURE_FILE, SESSION_FIGURE_FILE):
        check_place(folder / name, overwrite=overwrite)
    reference, denoiser = sample(), Denoiser()
    low_field = simulate(reference)
    axial, coronal, sagittal = simulate_session(reference).scans
    denoised = denoiser.restore(low_field).result
    fused = denoiser.restore(axial, others=[coronal, sagittal]).result
    scores = DemoScores(*(compare(each, reference) for each in (low_field, denoised, axial, fused)))
    one_scan = {
        f"Low field, 1.5 mm\n{scores.low_field.summary}": low_field,
        f"Denoised, 1 mm\n{scores.denoised.summary}": denoised,
        "Reference": reference,
    }
    session = {
        f"Axial, 5 mm\n{scores.axial.summary}": axial,
        "Coronal, 5 mm\nmoved": coronal,
        "Sagittal, 5 mm\nmoved": sagittal,
        f"Fused, 1 mm\n{scores.fused.summary}": fused,
        "Reference": reference,
    }
    difference = scores.denoised.difference
    figures = {
        FIGURE_FILE: plane_figure(one_scan, {"Denoised - reference": difference}),
        SESSION_FIGURE_FILE: plane_figure(session),
    }
    with atomic.together():
        volumes = reference, low_field, denoised, difference, axial, coronal, sagittal, fused
        for name, volume in zip(_VOLUME_FILES, volumes, strict=True):
            write(volume, folder / name, overwrite=overwrite)
        for name, figure in figures.items():
            save_figure(figure, folder / name, overwrite=overwrite)
    return scores
